-- Gives a batch of the lanes that wait for a later turn their turn now, because their
-- limits or Redis's clock may have changed.
--
-- In:  priority, from (a score); both are left out at first
-- Out: priority and from, which say where to go on, or done
-- include: lanes
local now, priority, following = whole(now_us()), nil, nil
for _, level in ipairs(priorities()) do
  if priority then following = following or level end
  if level <= (args.priority or level) then priority = priority or level end
end
if not priority then return reply({done = true}) end

local from = priority == args.priority and args.from or '(' .. now
local page = call_on('zset', 'ZRANGE', turns_of(priority), from, '(' .. whole(NEVER), 'BYSCORE', 'LIMIT', 0, MAX_ENTRIES, 'WITHSCORES')
if #page > 0 then
  local due = {}
  for i = 1, #page, 2 do due[i], due[i + 1] = now, page[i] end
  ignore_maxmemory()
  call('ZADD', turns_of(priority), 'XX', unpack(due))
end
if #page == 2 * MAX_ENTRIES and tonumber(page[#page]) > now_us() then return reply({priority = priority, from = page[#page]}) end
return reply({priority = following, done = not following})
