-- Pauses or resumes a queue. Returns 1 if that was a change.
local source, pausing = arg(), arg() == '1'
local now = now_ms()

ignore_maxmemory()
local changed = pausing and call('HSETNX', key('state'), 'paused', now) or call('HDEL', key('state'), 'paused')
if changed == 1 then announce(source, now, {pausing and 'paused' or 'resumed', '{}'}, 1, 2) end
return changed
