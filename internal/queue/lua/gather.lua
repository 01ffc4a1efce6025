-- Tells resumed parents what has become of their families. From the moment at which a parent may
-- run, its family no longer changes, so every run of it is told the same.
--
-- In:  parents, each with family, and limited (its wait had a time limit)
-- Out: families, for as many parents as fit, each with:
--        verdict  'ready', 'failed', 'open' (it has to wait on), 'retried', 'late' or 'missing'
--        children, failed, and records (how many of the entries are its)
--      The entries are the first records of each family that is ready, and the first failure of each that has failed.
-- include: records
check_families()
for _, parent in ipairs(args.parents) do load_family(parent.family) end
ignore_maxmemory()

local function judge(family, parent)
  local phase = family.phase
  if not phase or phase == 'spawning' or phase == 'cancelling' then return 'missing' end
  if phase == 'failed' and family.open + family.failed > 0 then return 'retried' end
  if phase == 'retrying' or family.open > 0 then
    -- Its children had all ended when it was woken, and one that an operator has retried has a stage to go.
    if family.woken == 1 or not parent.limited then return 'open' end
    close_family(family)
    return 'late'
  end
  if family.failed > 0 and not family.tolerant then return 'failed' end
  if phase ~= 'ended' or family.misses > 0 then
    family.phase, family.misses = 'ended', 0
    save_family(family)
  end
  return 'ready'
end

local families = {}
for i, parent in ipairs(args.parents) do
  if not has_room_for_records() then break end
  local family = load_family(parent.family)
  local out = {verdict = judge(family, parent), children = family.children, failed = family.failed}
  if out.verdict == 'ready' then
    out.records = read_records(family, family.children, nil, 0)
  elseif out.verdict == 'failed' then
    out.records = read_records(family, 1, call_on('zset', 'ZRANGE', key('failed:' .. family.id), 0, 0))
  end
  families[i] = out
end
return reply({families = families}, records)
