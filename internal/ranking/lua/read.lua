-- Reads one day at one moment. KEYS[2] never exists, and is the start of every key's name.
--
-- In:  date, slowest (how many), boards (their names)
-- Out: totals, slowest, and for each board its scores and seen. All but slowest hold names
--      and numbers in turn.
local day, scores, seen = KEYS[2] .. args.date, {}, {}
for i, name in ipairs(args.boards) do
  scores[i] = call_on('zset', 'ZRANGE', day .. ':' .. name, 0, -1, 'WITHSCORES')
  seen[i] = call_on('hash', 'HGETALL', day .. ':' .. name .. ':seen')
end
return reply({
  totals = call_on('hash', 'HGETALL', day), scores = scores, seen = seen,
  slowest = call_on('zset', 'ZRANGE', day .. ':slowest', 0, args.slowest - 1, 'REV'),
})
