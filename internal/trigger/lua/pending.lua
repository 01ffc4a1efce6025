-- Reads a batch of a consumer's pending entries in a stream (KEYS[1]), oldest first.
--
-- In:  group, consumer, count, max_entry_bytes
-- Out: entries, each with its id and one of these: fields (names and values in turn), size and
--      head (it is too large to send), or nothing (it has left the stream)
local HEAD_BYTES = 512
local entries, bytes, after = {}, 0, '0'

-- It goes one by one because an entry's size is unknown until it has been read.
while #entries < args.count and bytes < MAX_BYTES do
  local found = call('XREADGROUP', 'GROUP', args.group, args.consumer, 'COUNT', 1, 'STREAMS', KEYS[1], after)[1][2][1]
  if not found then break end
  local entry, fields, size = {id = found[1]}, found[2], 0
  for _, text in ipairs(fields or {}) do size = size + #text end
  if size > args.max_entry_bytes then
    entry.size, entry.head = size, sub(sub(fields[1], 1, HEAD_BYTES) .. ' ' .. sub(fields[2], 1, HEAD_BYTES), 1, HEAD_BYTES)
  elseif fields then
    entry.fields = fields
  end
  entries[#entries + 1], bytes, after = entry, bytes + size, entry.id
end
return reply({entries = entries})
