-- Reads a page of the queue's scheduled entries that are due after a time.
--
-- In:  cursor, after_ms
-- Out: now_us, cursor ('0' after the last page)
--      The entries are the page.
-- include: lists
local cursor, entries, seen, bytes = args.cursor, {}, 0, 0
repeat
  -- It asks for few at a time, because an entry's size is unknown until it has been read.
  local page = call_on('zset', 'ZSCAN', key('scheduled'), cursor, 'COUNT', 1)
  cursor = page[1]
  for i = 1, #page[2], 2 do
    local entry, score = page[2][i], tonumber(page[2][i + 1])
    bytes = bytes + #entry
    if score and score * 1000 > args.after_ms and not oversized(entry) then entries[#entries + 1] = entry end
  end
  seen = seen + max(1, #page[2] / 2)
until cursor == '0' or seen >= MAX_ENTRIES or bytes >= MAX_BYTES
return reply({now_us = now_us(), cursor = cursor}, entries)
