-- Gives a batch of the lanes that wait for a later turn their turn now, because
-- their limits may have changed. Returns where to go on from, or '' at the end.
local from, now = arg(), whole(now_us())
local page = call('ZRANGE', key('turns'), from == '' and '(' .. now or from, '+inf', 'BYSCORE', 'LIMIT', 0, MAX_ENTRIES, 'WITHSCORES')
if #page == 0 then return '' end

local due = {}
for i = 1, #page, 2 do due[i], due[i + 1] = now, page[i] end
ignore_maxmemory()
call('ZADD', key('turns'), 'XX', unpack(due))
return #page == 2 * MAX_ENTRIES and tonumber(page[#page]) > tonumber(now) and page[#page] or ''
