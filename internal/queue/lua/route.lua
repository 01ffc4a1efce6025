-- Moves the batch that peek showed into its keys' lanes, unless the queue's front has changed
-- since. So jobs enter a lane in their order, whichever instance moves them.
--
-- In:  digest, keys (one for each entry), replacements (new bytes, by the entry's number)
-- Out: waiting
-- include: digest, lanes
local entries = read_front(queue, 0, #args.keys)
if digest(entries) ~= args.digest then return reply({waiting = call('LLEN', queue)}) end

expect(key('turns'), 'zset')
local lanes, turns, now = {}, {}, whole(now_us())
for i, name in ipairs(args.keys) do
  local lane = lanes[name]
  if not lane then
    expect(lane_list(name), 'list')
    lane = {}
    lanes[name] = lane
    turns[#turns + 1] = now
    turns[#turns + 1] = name
  end
  lane[#lane + 1] = args.replacements[i] or entries[i]
end

ignore_maxmemory()
call('ZADD', key('turns'), 'NX', unpack(turns))
for name, lane in pairs(lanes) do call('LPUSH', lane_list(name), unpack(lane)) end
call('LTRIM', queue, 0, -#entries - 1)
count_held(#entries)
call('HINCRBY', key('state'), 'taken', #entries)
return reply({waiting = call('LLEN', queue)})
