-- Pauses or resumes a queue.
--
-- In:  source, paused
-- Out: changed
-- include: events
expect(key('state'), 'hash')
ignore_maxmemory()
local changed
if args.paused then
  changed = call('HSETNX', key('state'), 'paused', whole(now_ms()))
else
  changed = call('HDEL', key('state'), 'paused')
end
if changed == 1 then announce({{type = args.paused and 'paused' or 'resumed', data = '{}'}}) end
return reply({changed = changed == 1})
