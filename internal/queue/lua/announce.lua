-- Deletes some of the queue's keys, and announces events. Either may be left out.
--
-- In:  source, drop (whole key names), events (each with type and data)
-- Out: dropped (how many of the keys existed)
-- include: events
local dropped = 0
for _, name in ipairs(args.drop or {}) do dropped = dropped + call('UNLINK', name) end
ignore_maxmemory()
if args.events then announce(args.events) end
return reply({dropped = dropped})
