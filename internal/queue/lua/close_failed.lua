-- Closes those of some families whose parents are dead for their children's failure.
--
-- In:  families
-- include: family
for _, id in ipairs(args.families) do check_family(id) end
ignore_maxmemory()
for _, id in ipairs(args.families) do
  local family = load_family(id)
  if family.phase == 'failed' then close_family(family) end
end
return reply()
