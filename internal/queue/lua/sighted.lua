-- Records whether a search has found the parents of some families. A parent can slip past
-- one search, so a family is closed only after several in a row have missed it.
--
-- In:  families, each with id and found
-- Out: closed (how many)
-- include: family
local MOST_MISSES, closed = 3, 0
for _, sighting in ipairs(args.families) do check_family(sighting.id) end
ignore_maxmemory()

for _, sighting in ipairs(args.families) do
  local family = load_family(sighting.id)
  if not family.phase then
    drop_family(family.id)
  elseif family.phase == 'cancelling' then
    saw_parent(family)
    add_chore(family)
  else
    family.misses = sighting.found and 0 or family.misses + 1
    local orphaned = family.misses >= MOST_MISSES
    if orphaned then family.misses, closed = 0, closed + 1 end
    saw_parent(family)
    save_family(family)
    if orphaned then close_family(family) end
  end
end
return reply({closed = closed})
