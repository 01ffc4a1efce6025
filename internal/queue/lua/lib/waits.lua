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
  return not job.leaves_lane and is_ordered(job.key)
end

define_effect('park', {
  check = function(jobs)
    expect(key('waits'), 'zset')
    expect(key('expiring'), 'zset')
    local checked = {}
    for _, job in ipairs(jobs) do
      if not checked[job.list] then check_wait_list(job.list) end
      if waits_in_own_lane(job) then check_lane(job.key) end
      checked[job.list] = true
    end
  end,
  apply = function(jobs)
    local lists = {}
    for _, job in ipairs(jobs) do
      local list = lists[job.list] or {front = {}, back = {}}
      lists[job.list], list.was_woken = list, list.was_woken or job.was_woken
      if waits_in_own_lane(job) then
        hold_lane(job, min(now_ms() + KEY_WAIT, job.expires_ms or math.huge) * 1000)
        call('ZADD', key('waiting-keys:' .. job.list), whole(job.place), job.key)
      else
        table.insert(job.was_woken and list.front or list.back, job)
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

define_effect('wake', {
  check = function() expect(key('waits'), 'zset') end,
  apply = function(wakes)
    if call('EXISTS', key('waits')) == 0 then return end
    for _, wake in ipairs(wakes) do
      if wake.after then
        call('ZADD', key('waits'), 'XX', whole(now_ms() + wake.after), wake.list)
      else
        call('ZADD', key('waits'), 'XX', 'LT', wake.all and WAKE_ALL or WAKE_ONE, wake.list)
      end
    end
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

-- Moves the parked jobs that have expired to the front of the queue, where a claim ends them.
local function unpark_expired()
  local bytes = 0
  for _, member in ipairs(call_on('zset', 'ZRANGE', key('expiring'), '-inf', whole(now_ms()), 'BYSCORE', 'LIMIT', 0, 100)) do
    local place, name = match(member, '^(%d+) (.*)$')
    check_wait_list(name)
    local list = lane_list(wait_lane(name))
    local index, entry = find_place(list, tonumber(place))
    if index then
      call('RPUSH', queue, entry)
      remove_at(list, index)
      left_wait_list(name, 1)
      bytes = bytes + #entry
    end
    call('ZREM', key('expiring'), member)
    if bytes >= MAX_BYTES then break end
  end
end

-- Claims the first job of each woken list, or as many as fit if all of its jobs were woken.
-- A waiting key is given its turn instead.
local function claim_woken(claims)
  local woken = call('ZRANGE', key('waits'), '-inf', WAKE_ONE, 'BYSCORE', 'LIMIT', 0, claims.want, 'WITHSCORES')
  for i = 1, #woken, 2 do
    if not claims.has_room() then break end
    local name, all = woken[i], tonumber(woken[i + 1]) == WAKE_ALL
    check_wait_list(name)
    local list, expiries = lane_list(wait_lane(name)), {}
    claims.woken_lanes[wait_lane(name)] = true
    local waiting_key, key_place = first_waiting_key(name)
    for _ = 1, all and MAX_ENTRIES or 1 do
      local entry = call('LINDEX', list, -#expiries - 1)
      if waiting_key and (not entry or key_place < place_of(entry)) then
        call('ZADD', key('turns'), 'XX', whole(now_us()), waiting_key)
        call('ZREM', key('waiting-keys:' .. name), waiting_key)
        waiting_key, key_place = first_waiting_key(name)
      elseif entry and claims.has_room() then
        claims.add(entry)
        expiries[#expiries + 1] = whole(place_of(entry)) .. ' ' .. name
      else
        break
      end
    end
    claims.on_commit(function()
      call('LTRIM', list, 0, -#expiries - 1)
      bulk('ZREM', key('expiring'), expiries)
      if not all then call('ZADD', key('waits'), whole(now_ms() + WAKE_GRACE), name) end
      left_wait_list(name, #expiries)
    end)
  end
end

-- Returns whether any job waits, whether any has been woken, and when the next expires or nil.
local function describe_waits()
  local first = call('ZRANGE', key('waits'), 0, 0, 'WITHSCORES')[2]
  if not first then
    call('DEL', key('expiring')) -- It may still name jobs that an operator removed.
    return false
  end
  return true, tonumber(first) < 0, tonumber(call('ZRANGE', key('expiring'), 0, 0, 'WITHSCORES')[2])
end
