-- Hands out the chores that are due, and hides them for a while. One that is hidden for longer than
-- that is from before Redis's clock stepped back.
--
-- In:  hide_ms
-- Out: families
-- include: keygroup
local chores, hidden_until = key('chores'), whole(now_ms() + args.hide_ms)
local ids = call_on('zset', 'ZRANGE', chores, '-inf', whole(now_ms()), 'BYSCORE', 'LIMIT', 0, MAX_ENTRIES / 2)
if #ids == 0 then ids = call('ZRANGE', chores, whole(now_ms() + 2 * args.hide_ms), '+inf', 'BYSCORE', 'LIMIT', 0, MAX_ENTRIES / 2) end
if #ids == 0 then return reply() end
ignore_maxmemory()
for _, id in ipairs(ids) do call('ZADD', chores, hidden_until, id) end
return reply({families = ids})
