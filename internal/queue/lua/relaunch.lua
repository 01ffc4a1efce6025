-- Deals with members that a retried parent waits for. Each is launched again at most once.
--
-- In:  family, found (the names of those that are on their way already)
--      members, each with name and body (the outbox's form of it), to launch if it is still to run again
-- Out: left (how many are still to run again)
-- include: family
check_family(args.family)
expect(key('outbox:new'), 'list')
local retrying = key('retrying:' .. args.family)
if load_family(args.family).phase ~= 'retrying' then return reply() end

ignore_maxmemory()
bulk('ZREM', retrying, args.found or {})
local names, bodies = {}, {}
for _, member in ipairs(args.members or {}) do
  if call('ZSCORE', retrying, member.name) then names[#names + 1], bodies[#bodies + 1] = member.name, member.body end
end
if #names > 0 then call('RPUSH', key('outbox:new'), table.concat(bodies)) end
bulk('ZREM', retrying, names)
return reply({left = call('ZCARD', retrying)})
