-- Records what a search has found of some stalled families. A job can slip past one search, so it
-- counts as deleted only after several in a row have missed it. A family whose jobs are there is
-- searched for ever more seldom.
--
-- In:  families, each with id, parent (it was found), members (one was found, or none is expected), and open
--      pause_ms (how long a family has to be stalled before a search)
-- Out: closed (how many have lost their parent), deserted (the ids of those that have lost their members)
-- include: family
local MOST_MISSES, MOST_PATIENCE = 3, 86400e3
local closed, deserted = 0, {}
for _, sighting in ipairs(args.families) do check_family(sighting.id) end
ignore_maxmemory()

local function note(family, sighting)
  if sighting.parent and (sighting.members or sighting.open ~= family.open) then
    family.misses, family.patience = 0, min(MOST_PATIENCE, 2 * family.patience + args.pause_ms)
  else
    family.misses, family.patience = family.misses + 1, 0
  end
  call('ZADD', key('families'), whole(now_ms() + family.patience), family.id)
  save_family(family)
  if family.misses < MOST_MISSES then return end
  if sighting.parent then
    deserted[#deserted + 1] = family.id
  else
    closed = closed + 1
    close_family(family)
  end
end

for _, sighting in ipairs(args.families) do
  local family = load_family(sighting.id)
  if not family.phase then
    drop_family(family.id)
  elseif family.phase == 'cancelling' then
    call('ZADD', key('families'), whole(now_ms()), family.id)
    call('ZADD', key('chores'), 'NX', 0, family.id)
  else
    note(family, sighting)
  end
end
return reply({closed = closed, deserted = deserted[1] and deserted})
