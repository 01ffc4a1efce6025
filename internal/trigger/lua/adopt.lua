-- Moves a consumer's pending entries in a stream (KEYS[1]) to another, and removes it once it
-- has none. This is one step because removing a consumer forgets what it has pending.
--
-- In:  group, from, to
-- Out: found (how many entries)
local stream, ids = KEYS[1], {}
for i, pending in ipairs(call_on('stream', 'XPENDING', stream, args.group, '-', '+', MAX_ENTRIES, args.from)) do
  ids[i] = pending[1]
end
local found = #ids
if found == 0 then
  call('XGROUP', 'DELCONSUMER', stream, args.group, args.from)
else
  ids[found + 1] = 'JUSTID'
  call('XCLAIM', stream, args.group, args.to, 0, unpack(ids))
end
return reply({found = found})
