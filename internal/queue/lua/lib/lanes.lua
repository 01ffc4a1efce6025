-- A lane is a list of jobs that wait outside the queue itself: those of one key under per_key,
-- and those with a priority. It is named KEY or, for a priority other than 0, \254PRIORITY:KEY.
-- Without per_key the key is empty, and the empty key has no limits. An ordered key has only
-- the lane KEY, which has the priority of its first job.
--
--   held:LANE       list        the jobs
--   turns           sorted set  each lane of priority 0 that has jobs, by when it may next be tried
--   turns:PRIORITY  sorted set  the same for any other priority
--   priorities      sorted set  the priorities that have such a set
--
-- Times are microseconds. The field "held" of the state hash counts the jobs in all lanes.
-- include: progress, rules, markers

-- A wait list is stored as a lane whose turn never comes.
local NEVER = 9e15

local function lane_list(lane)
  return companion_prefix .. 'held:' .. lane
end

local function priority_lane(name, priority)
  return '\254' .. text_of(priority) .. ':' .. name
end

local function lane_for(name, priority)
  return priority and priority ~= 0 and not rule_for(name).ordered and priority_lane(name, priority) or name
end

-- Returns a lane's key, and its priority if the name has one.
local function key_of(lane)
  if byte(lane) ~= 254 then return lane end
  local priority, name = match(lane, '^.(%-?%d+):(.*)$')
  return name, tonumber(priority)
end

local function turns_of(priority)
  return priority == 0 and key('turns') or key('turns:' .. text_of(priority))
end

-- The priorities in use, the highest first. 0 is always among them.
local priorities_in_use
local function priorities()
  if not priorities_in_use then
    priorities_in_use = call_on('zset', 'ZRANGE', key('priorities'), '0', '-1')
    for i, text in ipairs(priorities_in_use) do priorities_in_use[i] = tonumber(text) end
    table.insert(priorities_in_use, 0)
    table.sort(priorities_in_use, function(a, b) return a > b end)
  end
  return priorities_in_use
end

local function use_priority(priority)
  if priority ~= 0 and call('ZADD', key('priorities'), priority, priority) == 1 then priorities_in_use = nil end
end

local function forget_if_unused(priority)
  if priority == 0 or call('EXISTS', turns_of(priority)) == 1 then return end
  call('ZREM', key('priorities'), priority)
  priorities_in_use = nil
end

local checked_turns = {}
local function check_turns(priority)
  if not checked_turns[priority] then expect(turns_of(priority), 'zset') end
  checked_turns[priority] = true
end

local function check_all_turns()
  for _, priority in ipairs(priorities()) do check_turns(priority) end
end

local function check_lane(lane, priority)
  check_all_turns()
  check_turns(priority or 0)
  expect(lane_list(lane), 'list')
end

local function count_held(change)
  if change ~= 0 then call('HINCRBY', key('state'), 'held', text_of(change)) end
end

local function priority_of_lane(lane)
  local _, priority = key_of(lane)
  return priority or priority_of(call('LINDEX', lane_list(lane), '-1') or '')
end

-- Takes a lane's turn away, unless it is among those of the priority `except`.
local function remove_turn(lane, except)
  local _, own = key_of(lane)
  for _, priority in ipairs(own and {own} or priorities()) do
    if priority ~= except and call('ZREM', turns_of(priority), lane) == 1 then forget_if_unused(priority) end
  end
end

local function set_turn(lane, at_us)
  local priority = priority_of_lane(lane)
  call('ZADD', turns_of(priority), whole(at_us), lane)
  use_priority(priority)
  remove_turn(lane, priority)
end

-- Sets the turn of every lane that these keys have. With `sooner`, no turn is put off.
local function set_turns_of_keys(names, at_us, sooner)
  if #names == 0 then return end
  local score = whole(at_us)
  for _, priority in ipairs(priorities()) do
    local command = {'XX', sooner and 'LT' or nil}
    local n = #command
    for i = 1, #names do
      command[n + 1] = score
      command[n + 2], n = names[i], n + 2
      -- Either may exist, since the key may have been ordered when its lane was made.
      if priority ~= 0 then command[n + 1], command[n + 2], n = score, priority_lane(names[i], priority), n + 2 end
    end
    call('ZADD', turns_of(priority), unpack(command))
  end
end
