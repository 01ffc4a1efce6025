-- Adds one recorder's sums to a queue's history and to one day's rankings, once.
-- KEYS[2] never exists, and is the start of every key's name.
--
-- In:  recorder, number (of the call), remember_ms (for how long that number is kept),
--      rings (each {name, span_ms, steps}, where a step is {field, at, counts}),
--      day ({date, expiry_ms, totals, slowest, slowest_room, boards})
-- Out: nothing
-- include: board
local base, rings = KEYS[2], args.rings or {}
local marker, day = base .. 'flush:' .. args.recorder, args.day and base .. args.day.date

if tonumber(call_on('string', 'GET', marker) or 0) >= args.number then return reply() end
for _, ring in ipairs(rings) do expect(base .. ring.name, 'hash') end
if day then
  expect(day, 'hash')
  expect(day .. ':slowest', 'zset')
  for _, board in ipairs(args.day.boards) do check_board(day, board) end
end

call('DEL', base) -- A full Redis refuses a script only if its first write needs memory.
call('SET', marker, whole(args.number), 'PX', args.remember_ms)

for _, ring in ipairs(rings) do
  local hash = base .. ring.name
  for _, step in ipairs(ring.steps) do
    local stored = cjson.decode(call('HGET', hash, step.field) or '{"at":0}')
    -- A step in the future was written before Redis's clock was set back.
    if stored.at < step.at or stored.at > step.at and stored.at * 1000 > now_ms() then stored = {at = step.at} end
    if stored.at == step.at then
      for outcome, count in pairs(step.counts) do stored[outcome] = (stored[outcome] or 0) + count end
      call('HSET', hash, step.field, cjson.encode(stored))
    end
  end
  call('PEXPIRE', hash, ring.span_ms)
end
if not day then return reply() end

local ttl = whole(args.day.expiry_ms - now_ms())
for field, count in pairs(args.day.totals) do call('HINCRBY', day, field, whole(count)) end
bulk('ZADD', day .. ':slowest', args.day.slowest)
call('ZREMRANGEBYRANK', day .. ':slowest', 0, -1 - args.day.slowest_room)
for _, board in ipairs(args.day.boards) do merge_board(day, board, ttl) end
call('PEXPIRE', day .. ':slowest', ttl)
call('PEXPIRE', day, ttl)
return reply()
