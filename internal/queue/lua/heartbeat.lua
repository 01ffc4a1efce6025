-- Renews an instance's lease in the registry (KEYS[1]). A record is a deadline and
-- a description; a negative deadline is the time at which the lease was revoked.
-- A lease that has lapsed but was not revoked is still its owner's.
--
-- Returns {1 if renewed, now}.
local name, ttl, joining, about = arg(), arg(), arg() == '1', arg()
local now = now_ms()

local record = call('HGET', KEYS[1], name)
if record and sub(record, 1, 1) == '-' or not record and not joining then return {0, now} end
call('HDEL', KEYS[1], '') -- ignores maxmemory, on the one key
call('HSET', KEYS[1], name, format('%d ', now + ttl) .. about)
return {1, now}
