-- Reading the records of a family's members, each of which may be large.
-- include: family
local records, record_bytes = {}, 0

local function has_room_for_records()
  return #records < 2 * MAX_ENTRIES and record_bytes < MAX_BYTES
end

-- Small families have the same few names, so each is formatted once.
local child_names = {}
local function child_name(index)
  if index >= 100 then return whole(index) end
  child_names[index] = child_names[index] or whole(index)
  return child_names[index]
end

-- Adds the records of up to `count` members to `records`, with '' for one that has not ended, and returns
-- how many there was room for. The members are those of `names`, or else the children from an index on.
local function read_records(family, count, names, first)
  local read, step = 0, max(1, min(MAX_ENTRIES, floor(MAX_BYTES / (family.largest + 1))))
  while read < count and has_room_for_records() do
    local length, fields = min(step, count - read), {}
    for i = 1, length do fields[i] = names and names[read + i] or child_name(first + read + i - 1) end
    local found, before = call_on('hash', 'HMGET', companion_prefix .. 'ends:' .. family.id, unpack(fields)), #records
    for i = 1, length do
      local record = found[i] or ''
      records[before + i], record_bytes = record, record_bytes + #record
    end
    read = read + length
  end
  return read
end
