-- Keeps the queue's progress true when entries are added or removed anywhere but by a push or a claim.
-- include: progress

local function save_progress()
  local p = progress()
  call('HSET', key('state'), 'read', format('%d %d %d %s', p.from, p.to, p.version, p.to > p.from and p.last or '-'))
end

-- Is for after the entries that have been read were changed.
local function save_with_fingerprint()
  local p = progress()
  p.last = fingerprint(p.to > p.from and call('LINDEX', queue, p.front - p.to))
  save_progress()
end

-- Records that some entries have been put at the front. They are yet to be read.
local function note_returned(count)
  if count == 0 then return end
  local p = progress()
  call('HINCRBY', key('state'), 'returned', count)
  p.front = p.front - count
  save_progress()
end

local function push_front(entries)
  bulk('RPUSH', queue, entries)
  note_returned(#entries)
end

-- Moves every position by `change` for each of these indexes that is before it. They are in order.
local function shift_positions(indexes, change)
  local p = progress()
  local function shifted(position)
    local low, high = 0, #indexes
    while low < high do
      local middle = math.ceil((low + high) / 2)
      if p.front + indexes[middle] < position then low = middle else high = middle - 1 end
    end
    return position + change * low
  end
  local marks = try_arrivals('ZRANGE', '(' .. whole(p.front + indexes[1]), '+inf', 'BYSCORE', 'WITHSCORES')
  for i = 1, #marks, 2 do marks[i], marks[i + 1] = whole(shifted(tonumber(marks[i + 1]))), marks[i] end
  bulk('ZADD', key('arrivals'), marks)
  if #marks > 0 then forget_arrivals_before(p.front) end
  p.from, p.to = shifted(p.from), shifted(p.to)
  save_with_fingerprint()
end

-- They are mostly in order already, and it is cheaper to look than to sort.
local function sort_indexes(indexes)
  for i = 2, #indexes do
    if indexes[i] < indexes[i - 1] then return table.sort(indexes) end
  end
end

-- Records that the entries which had these indexes from the front are gone.
local function note_removed(indexes)
  local p, count = progress(), #indexes
  sort_indexes(indexes)
  if count == 0 then return end
  if p.to == p.front or indexes[count] == count - 1 then return note_taken(count) end
  -- Those who walk the queue count every removal as taken. The front keeps its position.
  call('HINCRBY', key('state'), 'taken', count)
  call('HINCRBY', key('state'), 'returned', count)
  shift_positions(indexes, -1)
end

-- Records that the entry at an index has been changed. If it has fields that have yet to take
-- effect, it is read again, and with it those behind it.
local function note_rewritten(index, has_new_fields)
  local p = progress()
  local position = p.front + index
  if position < p.from or position >= p.to then return end
  if has_new_fields then p.to = position end
  save_with_fingerprint()
end

local function note_inserted(index)
  local p = progress()
  if p.front + index < p.to then shift_positions({index}, 1) end
end

-- Removes the entries with these indexes from the front, each from the end that is nearer to it.
local function remove_from_queue(indexes)
  local count, length = #indexes, call('LLEN', queue)
  if count == 0 then return end
  sort_indexes(indexes)
  if indexes[count] == count - 1 then
    call('LTRIM', queue, 0, -count - 1)
  elseif indexes[1] == length - count then
    call('LTRIM', queue, count, -1)
  else
    local near_front = 0
    for _, index in ipairs(indexes) do
      call('LSET', queue, whole(-index - 1), GONE)
      if index < length / 2 then near_front = near_front + 1 end
    end
    if near_front > 0 then call('LREM', queue, -near_front, GONE) end
    if near_front < count then call('LREM', queue, count - near_front, GONE) end
  end
  note_removed(indexes)
end
