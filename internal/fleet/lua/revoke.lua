-- Revokes an instance's lease if it has lapsed, if its owner resigns, or if it still has
-- the deadline that the caller has watched for a whole lease.
--
-- In:  name, resigning, deadline_ms
-- Out: revoked (the instance is now without a lease)
-- include: registry
local deadline, about = read_lease(args.name)
if not deadline or deadline < 0 then return reply({revoked = true}) end

local over = deadline <= now_ms()
if args.deadline_ms then over = deadline == args.deadline_ms end
if not over and not args.resigning then return reply({revoked = false}) end
write_lease(args.name, -now_ms(), about)
return reply({revoked = true})
