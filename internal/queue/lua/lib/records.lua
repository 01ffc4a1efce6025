-- Reading the records of a family's members, each of which may be large.
-- include: family
local records, record_bytes = {}, 0

local function has_room_for_records()
  return #records < 2 * MAX_ENTRIES and record_bytes < MAX_BYTES
end

-- Adds the records of up to `count` members to `records`, with '' for one that has not ended, and returns
-- how many there was room for. The members are those of `names`, or else the children from an index on.
local function read_records(family, count, names, first)
  local read, step = 0, max(1, min(MAX_ENTRIES, floor(MAX_BYTES / (family.largest + 1))))
  while read < count and has_room_for_records() do
    local fields = {}
    for i = 1, min(step, count - read) do fields[i] = names and names[read + i] or whole(first + read + i - 1) end
    for _, record in ipairs(call_on('hash', 'HMGET', key('ends:' .. family.id), unpack(fields))) do
      records[#records + 1], record_bytes = record or '', record_bytes + #(record or '')
    end
    read = read + #fields
  end
  return read
end
