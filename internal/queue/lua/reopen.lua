-- Gives a batch of the lanes that wait for a later turn their turn now, because their
-- limits or Redis's clock may have changed.
--
-- In:  from (a score, or nothing at first)
-- Out: from (where to go on, or nothing at the end)
-- include: lanes
local now = whole(now_us())
local page = call_on('zset', 'ZRANGE', key('turns'), args.from or '(' .. now, '(' .. whole(NEVER), 'BYSCORE', 'LIMIT', 0, MAX_ENTRIES, 'WITHSCORES')
if #page == 0 then return reply() end

local due = {}
for i = 1, #page, 2 do due[i], due[i + 1] = now, page[i] end
ignore_maxmemory()
call('ZADD', key('turns'), 'XX', unpack(due))
local more = #page == 2 * MAX_ENTRIES and tonumber(page[#page]) > now_us()
return reply({from = more and page[#page] or nil})
