-- Reading and changing lists of entries. A list's front is its right end.
-- include: keygroup
local queue = KEYS[1]

-- Marks an element that the same script goes on to remove.
local GONE = '\0jobd:gone'

-- Whether an entry is so large that it cannot be a job, and must not be sent to jobd.
-- A job has 16 MiB and room for bookkeeping. The dead list's wrapper of one may be base64.
local function oversized(entry)
  return #entry > 17 * 1048576 and (#entry > 23 * 1048576 or sub(entry, 1, 5) ~= '{"raw')
end

-- Reads up to count entries from the front, after skipping some. It goes one by one
-- because an entry's size is unknown until it has been read. rewrite, if given, is applied
-- to each entry and its index. Unless any_size is set, it stops before an oversized entry,
-- and also returns the size of that one if it came first.
local function read_front(list, skip, count, rewrite, any_size)
  local entries, bytes = {}, 0
  for i = 1, min(count, MAX_ENTRIES) do
    local index = format('%d', -skip - i)
    local entry = call('LINDEX', list, index)
    if not entry then break end
    bytes = bytes + #entry
    if bytes >= MAX_BYTES and not any_size and oversized(entry) then return entries, i == 1 and #entry or nil end
    entries[i] = rewrite and rewrite(entry, index) or entry
    if bytes >= MAX_BYTES then break end
  end
  return entries
end

local function remove_at(list, index)
  call('LSET', list, index, GONE)
  call('LREM', list, index < 0 and -1 or 1, GONE)
end

-- Inserts an entry where remove_at took one out, or as near as MAX_BYTES allows. The
-- entries in its way are rotated to the other end and back.
local function insert_at(list, index, entry)
  local near, far, push, depth = 'LEFT', 'RIGHT', 'LPUSH', index
  if index < 0 then near, far, push, depth = 'RIGHT', 'LEFT', 'RPUSH', -index - 1 end
  local moved, bytes = 0, 0
  if depth > 0 then depth = min(depth, call('LLEN', list)) end
  while moved < depth and bytes < MAX_BYTES do
    moved, bytes = moved + 1, bytes + #call('LMOVE', list, list, near, far)
  end
  call(push, list, entry)
  for _ = 1, moved do call('LMOVE', list, list, far, near) end
end
