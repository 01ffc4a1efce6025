-- Moves a stream consumer's pending entries to another, and removes it once it has
-- none. This is one step because removing a consumer forgets what it has pending.
-- KEYS[1] is the stream. Returns how many entries it found.
local stream, group, from, to = KEYS[1], arg(), arg(), arg()
local ids = {}
for i, pending in ipairs(call('XPENDING', stream, group, '-', '+', MAX_ENTRIES, from)) do ids[i] = pending[1] end
local found = #ids
if found == 0 then
  call('XGROUP', 'DELCONSUMER', stream, group, from)
else
  ids[found + 1] = 'JUSTID'
  call('XCLAIM', stream, group, to, 0, unpack(ids))
end
return found
