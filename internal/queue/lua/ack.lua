-- Removes the outbox's first batch if it is the one with this token, or moves it to the
-- end if it could not be delivered.
--
-- In:  token, delivered, markers (keys that prove the delivery, unless a failover has undone it)
-- Out: first (whether the batch was the first), undone
-- include: keygroup
local header, outbox = args.token .. '\n', key('outbox')

if sub(call_on('list', 'LINDEX', outbox, 0) or '', 1, #header) ~= header then return reply({first = false}) end
ignore_maxmemory()
local undone = false
for _, marker in ipairs(args.markers or {}) do undone = undone or call('EXISTS', marker) == 0 end
if args.delivered and not undone then
  call('LTRIM', outbox, 1, -1)
else
  call('LMOVE', outbox, outbox, 'LEFT', 'RIGHT')
end
return reply({first = true, undone = args.delivered and undone})
