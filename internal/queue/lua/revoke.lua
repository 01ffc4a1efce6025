-- Revokes an instance's lease if it has lapsed, or if its owner gives it up.
-- Returns 1 if the instance is now without a lease.
local name, willingly = arg(), arg() == '1'
local now = now_ms()

local record = call('HGET', KEYS[1], name)
if not record then return 1 end
local deadline, about = string.match(record, '^(%S+) (.*)$')
deadline = tonumber(deadline) or 0
if deadline < 0 then return 1 end
if deadline > now and not willingly then return 0 end
call('HDEL', KEYS[1], '') -- ignores maxmemory, on the one key
call('HSET', KEYS[1], name, format('-%d ', now) .. (about or '{}'))
return 1
