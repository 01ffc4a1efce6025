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

-- Reads up to count entries in a row, starting at an index from the front, and stops at
-- MAX_BYTES. It reads toward the back, or toward the front if the direction is -1.
--
-- An entry's size is unknown until it has been read, so the reads start short and stay short
-- beside large entries. Each has to walk to its place, so they grow longer deep inside a list.
local function read_run(list, index, count, direction)
  local entries, total, bytes, step, longest = {}, 0, 0, 1, max(16, floor(index / 1000))
  while total < count do
    local size = min(step, count - total)
    local near = direction == -1 and index - total - size + 1 or index + total
    local values, before = call('LRANGE', list, format('%d', -near - size), format('%d', -near - 1)), bytes
    local first, last, by = #values, 1, -1
    if direction == -1 then first, last, by = 1, #values, 1 end
    for i = first, last, by do
      local entry = values[i]
      total, bytes = total + 1, bytes + #entry
      entries[total] = entry
      if bytes >= MAX_BYTES then return entries end
    end
    if #values < size then break end
    step = bytes - before > MAX_BYTES / 8 and 1 or min(16 * step, longest)
  end
  return entries
end

-- Reads up to count entries from the front. It stops before an oversized entry, and also
-- returns the size of that one if it came first.
local function read_front(list, count)
  local entries = read_run(list, 0, min(count, MAX_ENTRIES))
  local last = entries[#entries]
  if not last or not oversized(last) then return entries end
  entries[#entries] = nil
  return entries, #entries == 0 and #last or nil
end

local function remove_at(list, index)
  call('LSET', list, index, GONE)
  call('LREM', list, index < 0 and -1 or 1, GONE)
end

-- Inserts an entry where remove_at took one out, or as near as MAX_BYTES allows. The
-- entries in its way are rotated to the other end and back. Returns how many those were.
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
  return moved
end
