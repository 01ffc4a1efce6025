-- Leaves a request in an instance's record, for its next heartbeat to take. It adds nothing
-- if the lease is over or the record is full, so the caller repeats it until it is answered.
--
-- In:  name, request
-- Out: nothing
-- include: registry
local MAX_REQUESTS_BYTES = 4096

local deadline, about = read_lease(args.name)
if not deadline or deadline < 0 then return reply({}) end
local requests, members = split_requests(about)
if members and #requests < MAX_REQUESTS_BYTES then
  write_lease(args.name, deadline, '{"requests":"' .. requests .. args.request .. ' ",' .. members)
end
return reply({})
