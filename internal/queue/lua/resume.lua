-- Resumes a batch of the suspended jobs whose time has come, and delivers the signals that an earlier call had no room for.
--
-- In:  retime_after_ms (a wait that began after this is from before Redis's clock stepped back, and begins again now)
-- Out: now_us, more (there is more to do now), next_ms (when the next job is due)
-- include: signals
local READER_PAUSE = 20
check_signals()

local early = args.retime_after_ms and call('ZRANGE', suspended_order, whole(args.retime_after_ms), '+inf', 'BYSCORE', 'LIMIT', 0, MAX_ENTRIES, 'WITHSCORES') or {}
for i = 1, #early, 2 do
  local ref, due = early[i], call('ZSCORE', timers, early[i])
  ignore_maxmemory()
  if due then call('ZADD', timers, whole(due - early[i + 1] + now_ms()), ref) end
  call('ZADD', suspended_order, whole(now_ms()), ref)
end

deliver_signals()
resume_due()
local next_ms = tonumber(call('ZRANGE', timers, 0, 0, 'WITHSCORES')[2])
-- Timers that are due, and that there was room for, wait for the reader.
if next_ms and next_ms <= now_ms() then next_ms = now_ms() + READER_PAUSE end
return reply({now_us = now_us(), more = #early > 0 or not may_resume(), next_ms = next_ms})
