-- Moves the batch that peek showed into its keys' lanes, unless the queue's end has
-- changed since. So jobs enter a lane in their order, whichever instance moves them.
-- After the digest come a key and a replacement (or '') for each entry.
--
-- Returns {entries moved, jobs still waiting}.
local seen = arg()
local first, last = section()
local entries = tail(queue, 0, (last - first + 1) / 2)
if digest(entries) ~= seen then return {0, call('LLEN', queue)} end

local lanes, turns, at = {}, {}, whole(now_us())
for i, entry in ipairs(entries) do
  local name, replacement = ARGV[first + 2 * i - 2], ARGV[first + 2 * i - 1]
  local lane = lanes[name]
  if not lane then
    lane = {}
    lanes[name] = lane
    turns[#turns + 1] = at
    turns[#turns + 1] = name
  end
  lane[#lane + 1] = replacement ~= '' and replacement or entry
end

ignore_maxmemory()
call('ZADD', key('turns'), 'NX', unpack(turns))
for name, lane in pairs(lanes) do call('LPUSH', key('held:' .. name), unpack(lane)) end
call('LTRIM', queue, 0, -#entries - 1)
call('HINCRBY', key('state'), 'held', #entries)
call('HINCRBY', key('state'), 'taken', #entries)
return {#entries, call('LLEN', queue)}
