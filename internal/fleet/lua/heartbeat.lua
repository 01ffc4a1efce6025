-- Renews an instance's lease. One that has lapsed but was not revoked is still its owner's.
--
-- In:  name, lease_ms, joining, about
-- Out: now_us, renewed, requests (those that were left in the record, which no longer has them)
-- include: registry
local deadline, about = read_lease(args.name)
local renewed = deadline and deadline >= 0 or not deadline and args.joining
if renewed then write_lease(args.name, now_ms() + args.lease_ms, args.about) end
return reply({now_us = now_us(), renewed = renewed, requests = (split_requests(about or ''))})
