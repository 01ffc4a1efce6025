-- Reads a page of a queue's batches of records, newest first.
--
-- In:  before (the number of the oldest batch of the page before), bytes (after which the page ends)
-- Out: before (for the next page, if there is one)
--      The entries are the batches.
-- include: kept_records
local STEP = 10
local first, total = record_totals()
local number, batches, bytes = min(args.before or total[4], total[4]), {}, 0
while number > first[4] and #batches < MAX_ENTRIES / 2 and bytes < args.bytes do
  local from = max(first[4], number - (bytes == 0 and 1 or STEP))
  local page = call_on('list', 'LRANGE', kept_records, whole(from - total[4]), whole(number - 1 - total[4]))
  for i = #page, 1, -1 do batches[#batches + 1], bytes = page[i], bytes + #page[i] end
  number = #page > 0 and from or first[4]
end
return reply({before = number > first[4] and number or nil}, batches)
