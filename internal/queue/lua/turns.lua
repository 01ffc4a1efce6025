-- Claiming from the lanes of lanes.lua.

local function open_lane(name, rule, running, now)
  local list = base .. 'held:' .. name
  local length = call('LLEN', list)
  local lane = {
    name = name, list = list, length = length, room = length, running = tonumber(running) or 0,
    max_running = rule[1], limit = rule[2], window = rule[3], rate = false, used = 0,
    taken = 0, admissions = {false, false}, -- score and ticket pairs, with room for the usual one
  }
  if lane.max_running > 0 then lane.room = math.min(lane.room, lane.max_running - lane.running) end
  if lane.limit > 0 then
    lane.rate = base .. 'rate:' .. name
    call('ZREMRANGEBYSCORE', lane.rate, '-inf', whole(now - lane.window))
    lane.used = call('ZCARD', lane.rate)
    lane.room = math.min(lane.room, lane.limit - lane.used)
  end
  return lane
end

-- Removes and counts what was taken. Returns when the lane's next turn is, or nil if it is empty.
local function close_lane(lane, now, at)
  local taken = lane.taken
  if taken > 0 then call('LTRIM', lane.list, '0', whole(-taken - 1)) end
  if taken > 0 and lane.rate then
    call('ZADD', lane.rate, unpack(lane.admissions))
    call('PEXPIRE', lane.rate, whole(lane.window / 1000 + 1))
  end
  if taken == lane.length then return nil end
  if lane.rate and lane.used + taken >= lane.limit then
    return whole(call('ZRANGE', lane.rate, -lane.limit, -lane.limit, 'WITHSCORES')[2] + lane.window)
  end
  if lane.max_running > 0 and lane.running + taken >= lane.max_running then return whole(now + SLOT_WAIT) end
  return at
end

-- Takes one job from each lane in turn, round after round, into the owner's list.
local function claim_from_lanes(owner, list, want, rule_for, ticket, stamp)
  local now, turns = now_us(), key('turns')
  local at = whole(now)
  local names = call('ZRANGE', turns, '-inf', at, 'BYSCORE', 'LIMIT', 0, want)
  if #names == 0 then return {} end
  local running, lanes = call('HMGET', key('running'), unpack(names)), {}
  -- Opening a lane costs more than a job does, so in a large claim a turn is worth up to four jobs.
  local share, offered = math.min(math.ceil(want / 16), 4), 0
  for i, name in ipairs(names) do
    lanes[i] = open_lane(name, rule_for(name), running[i], now)
    offered = offered + math.max(0, math.min(lanes[i].room, share))
    if offered >= want then break end
  end

  local entries, bytes, slots, round = {}, 0, {}, lanes
  while #round > 0 and #entries < want and bytes < MAX_BYTES do
    local again = {}
    for _, lane in ipairs(round) do
      if lane.taken < lane.room and #entries < want and bytes < MAX_BYTES then
        local taken, index = lane.taken + 1, format('.%d', #entries + 1)
        local entry, claim = call('LINDEX', lane.list, whole(-taken)), ticket .. index
        entries[#entries + 1], bytes = stamp(entry, index), bytes + #entry
        lane.taken, lane.admissions[2 * taken - 1], lane.admissions[2 * taken] = taken, at, claim
        again[#again + 1] = lane
        if lane.name ~= '' then
          slots[#slots + 1] = claim
          slots[#slots + 1] = lane.name
        end
      end
    end
    round = again
  end
  bulk('LPUSH', list, entries, 1, #entries)

  local counts, next_turns, emptied = {}, {}, {}
  for _, lane in ipairs(lanes) do
    local turn = close_lane(lane, now, at)
    if not turn then
      emptied[#emptied + 1] = lane.name
    elseif lane.taken > 0 or turn ~= at then -- a lane that was not reached keeps its place
      next_turns[#next_turns + 1] = turn
      next_turns[#next_turns + 1] = lane.name
    end
    if lane.taken > 0 and lane.name ~= '' then
      counts[#counts + 1] = lane.name
      counts[#counts + 1] = whole(lane.running + lane.taken)
    end
  end
  bulk('HSET', key('slots:' .. owner), slots, 1, #slots)
  bulk('HSET', key('running'), counts, 1, #counts)
  bulk('ZADD', turns, next_turns, 1, #next_turns)
  bulk('ZREM', turns, emptied, 1, #emptied)
  if #entries > 0 then call('HINCRBY', key('state'), 'held', -#entries) end
  return entries
end

-- When, in milliseconds, a lane may next be tried; 0 if there is none. A turn that is
-- still to come is rounded up, or its worker would spin through the last millisecond.
local function next_turn()
  local turn = tonumber(call('ZRANGE', key('turns'), 0, 0, 'WITHSCORES')[2] or 0)
  return (turn > now_us() and math.ceil or math.floor)(turn / 1000)
end
