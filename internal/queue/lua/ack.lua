-- Removes the outbox's first batch if it is the one with this token, or moves it
-- to the end if it could not be delivered. Returns 1 if it was first.
local header, delivered = arg() .. '\n', arg() == '1'
local outbox = key('outbox')

if sub(call('LINDEX', outbox, 0) or '', 1, #header) ~= header then return 0 end
ignore_maxmemory()
if delivered then
  call('LTRIM', outbox, 1, -1)
else
  call('LMOVE', outbox, outbox, 'LEFT', 'RIGHT')
end
return 1
