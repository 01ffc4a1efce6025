-- Records that chores have been done. A family that has changed its phase meanwhile keeps its new chore.
--
-- In:  families, each with id, phase, and found (the search has met some of its members, or has revived its parent)
--      failed (the chores are to be done again soon), recheck_ms (when to make sure that a failover has not undone a revival)
-- include: ends
for _, chore in ipairs(args.families) do check_family(chore.id) end
check_suspended()
ignore_maxmemory()

-- A family whose unfinished members are nowhere to be found is searched for ever more seldom,
-- and then dropped: they were deleted by hand.
local MOST_MISSES, PAUSE = 5, 1000

for _, chore in ipairs(args.families) do
  local family, again = load_family(chore.id), nil
  if family.phase and (family.phase ~= chore.phase or call('ZSCORE', key('chores'), chore.id) == '0') then
    again = 0
  elseif family.phase and args.failed or family.phase == 'retrying' and call('EXISTS', key('retrying:' .. family.id)) == 1 then
    again = PAUSE -- In the second case, another instance is at the same chore.
  elseif family.phase == 'cancelling' then
    family.misses = chore.found and 0 or family.misses + 1
    again = family.open > family.unlaunched and family.misses <= MOST_MISSES and PAUSE * 2 ^ (family.misses - 1)
    if again then save_family(family) else drop_family(family.id) end
  elseif family.phase == 'retrying' then
    family.phase = 'waiting'
    conclude_family(family)
    again = family.open > 0 and args.recheck_ms
  elseif family.phase == 'failed' or family.phase == 'ended' then
    again = chore.found and args.recheck_ms
  end
  if again then call('ZADD', key('chores'), 'XX', whole(now_ms() + again), chore.id) else call('ZREM', key('chores'), chore.id) end
end
finish_resuming()
return reply()
