-- Wait lists hold the jobs that wait for a lock, a cached result or a unique value.
-- A release marks its list as woken, and the next claim takes from such lists first.
--
--   waits     sorted set  each wait list: WAKE_ALL, WAKE_ONE, or the millisecond from which
--                         instances look whether what it waits for has become free
--   expiring  sorted set  the place and the list of each parked job that can expire, by when
-- include: lists, effects, moves, places

local WAKE_ALL, WAKE_ONE = -2, -1

-- How long a woken job has to take what it waited for, before the next may be woken.
local WAKE_GRACE = 250
-- A waiting key's lane gets a turn when the key reaches the front of the wait list. This is only a backstop.
local KEY_WAIT = 3600e3

local function check_wait_list(name)
  check_lane(wait_lane(name))
  expect(key('waiting-keys:' .. name), 'zset')
end

local function waits_in_own_lane(job)
  return not job.leaves_lane and is_serial(job.key)
end

define_effect('park', {
  check = function(jobs)
    expect(key('waits'), 'zset')
    expect(key('expiring'), 'zset')
    local checked = {}
    for _, job in ipairs(jobs) do
      if not checked[job.list] then check_wait_list(job.list) end
      if waits_in_own_lane(job) then check_own_lane(job) end
      checked[job.list] = true
    end
  end,
  apply = function(jobs)
    local lists = {}
    for _, job in ipairs(jobs) do
      local list = lists[job.list] or {front = {}, back = {}, deepest = deepest_place(lane_list(wait_lane(job.list)))}
      lists[job.list], list.was_woken = list, list.was_woken or job.was_woken
      if waits_in_own_lane(job) then
        hold_lane(job, min(now_ms() + KEY_WAIT, job.expires_ms or math.huge) * 1000)
        call('ZADD', key('waiting-keys:' .. job.list), whole(job.place), job.key)
      else
        table.insert((job.was_woken or job.place < list.deepest) and list.front or list.back, job)
        if job.expires_ms then call('ZADD', key('expiring'), whole(job.expires_ms), whole(job.place) .. ' ' .. job.list) end
      end
    end
    for name, list in pairs(lists) do
      local lane, count = wait_lane(name), #list.front + #list.back
      if #list.front > 0 then merge_by_place(lane_list(lane), list.front, true) end
      if #list.back > 0 then merge_by_place(lane_list(lane), list.back, false) end
      if count > 0 then call('ZADD', key('turns'), whole(NEVER), lane) end
      count_held(count)
      -- A woken job that comes back has found that there is nothing to be had.
      if list.was_woken then call('ZADD', key('waits'), 0, name) else call('ZADD', key('waits'), 'NX', 0, name) end
    end
  end,
})

local function check_waits()
  expect(key('waits'), 'zset')
end

-- These two are lists of the names of wait lists.
for kind, score in pairs({wake = WAKE_ONE, wake_all = WAKE_ALL}) do
  define_effect(kind, {
    check = check_waits,
    apply = function(names)
      for first = 1, #names, MAX_ENTRIES do
        local members = {}
        for i = first, min(#names, first + MAX_ENTRIES - 1) do members[#members + 1], members[#members + 2] = text_of(score), names[i] end
        call('ZADD', key('waits'), 'XX', 'LT', unpack(members))
      end
    end,
  })
end

define_effect('wake_later', {
  check = check_waits,
  apply = function(wakes)
    for _, wake in ipairs(wakes) do call('ZADD', key('waits'), 'XX', whole(now_ms() + wake.after), wake.list) end
  end,
})

-- Records that some jobs have left a wait list, and forgets the list if it is now empty.
local function left_wait_list(name, count)
  local lane = wait_lane(name)
  count_held(-count)
  if call('EXISTS', lane_list(lane)) == 1 then return end
  call('ZREM', key('turns'), lane)
  if call('EXISTS', key('waiting-keys:' .. name)) == 0 then call('ZREM', key('waits'), name) end
end

-- The same for any lane. One that has lost its first job may have been waiting with it.
local function left_lane(lane, count, lost_first)
  if byte(lane) == 255 then return left_wait_list(sub(lane, 2), count) end
  count_held(-count)
  if call('EXISTS', lane_list(lane)) == 0 then
    remove_turn(lane)
  elseif lost_first then
    set_turn(lane, now_us())
  end
end
