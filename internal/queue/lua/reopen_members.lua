-- Has a batch of a retried parent's failed members count as unfinished again.
--
-- In:  family
-- Out: more, retrying (the family is still in that phase)
-- include: ends
check_family(args.family)
local family = load_family(args.family)
if family.phase ~= 'retrying' then return reply() end
local failed, ends = call('ZRANGE', key('failed:' .. family.id), 0, MAX_ENTRIES / 2, 'WITHSCORES'), key('ends:' .. family.id)

ignore_maxmemory()
for i = 1, #failed, 2 do
  local name, child = failed[i], tonumber(failed[i + 1])
  call('ZADD', key('retrying:' .. family.id), child, name)
  call('HSET', ends, name, '')
  count_failed(family, name, child, false)
  count_open(family, name, child, false, 1)
  family.open = family.open + 1
end
save_family(family)
return reply({more = #failed > 0, retrying = true})
