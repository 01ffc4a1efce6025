-- Removes the outbox's first batch if it is the one with this token, or moves it to the
-- end if it could not be delivered.
--
-- In:  token, delivered
-- Out: first (whether the batch was the first)
-- include: keygroup
local header, outbox = args.token .. '\n', key('outbox')

if sub(call_on('list', 'LINDEX', outbox, 0) or '', 1, #header) ~= header then return reply({first = false}) end
ignore_maxmemory()
if args.delivered then
  call('LTRIM', outbox, 1, -1)
else
  call('LMOVE', outbox, outbox, 'LEFT', 'RIGHT')
end
return reply({first = true})
