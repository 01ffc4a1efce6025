-- Shows, at one instant, the jobs that are running and those that are nearest to running.
-- These are the jobs that can change places faster than a reader can follow them.
--
-- Out: states (the state of each entry)
--      The entries are the jobs, without any that is oversized.
-- include: lists, lanes
local DEPTH, MOST_ENTRIES, MOST_BYTES = 200, 4 * MAX_ENTRIES, 4 * MAX_BYTES
local entries, states, bytes = {}, {}, 0

local function has_room()
  return #entries < MOST_ENTRIES and bytes < MOST_BYTES
end

local function add(entry, state)
  bytes = bytes + #entry
  if not oversized(entry) then entries[#entries + 1], states[#states + 1] = entry, state end
end

local function add_list(list, state, depth)
  for i = 1, min(depth, call_on('list', 'LLEN', list)) do
    if not has_room() then break end
    add(call('LINDEX', list, -i), state)
  end
end

local function add_sorted(set, state)
  for rank = 0, min(DEPTH, call_on('zset', 'ZCARD', set)) - 1 do
    if not has_room() then break end
    add(call('ZRANGE', set, rank, rank)[1], state)
  end
end

for _, field in ipairs(call_on('hash', 'HKEYS', key('state'))) do
  if sub(field, 1, 6) == 'owner:' then add_list(key('processing:' .. sub(field, 7)), 'processing', MAX_ENTRIES) end
end
add_sorted(key('scheduled'), 'scheduled')
add_sorted(key('blocked'), 'held')
for _, ref in ipairs(call_on('zset', 'ZRANGE', key('suspended:timers'), 0, DEPTH - 1)) do
  local entry = has_room() and call_on('hash', 'HGET', key('suspended'), ref)
  if entry then add(entry, 'suspended') end
end
add_list(queue, 'waiting', DEPTH)
for _, priority in ipairs(priorities()) do
  for _, lane in ipairs(has_room() and call_on('zset', 'ZRANGE', turns_of(priority), 0, DEPTH - 1) or {}) do
    local waiting = priority ~= 0 and key_of(lane) == ''
    add_list(lane_list(lane), waiting and 'waiting' or 'held', waiting and DEPTH or DEPTH / 10)
  end
end
return reply({states = states}, entries)
