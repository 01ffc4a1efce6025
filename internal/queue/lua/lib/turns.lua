-- Claiming from the lanes, which take turns.
-- include: lists, lanes, restrictions, window

-- A lane whose slots are full is given a turn when one frees. This is only a backstop.
local SLOT_WAIT = 30e6

-- Formatting a number is dear, and a batch needs the same few again and again.
local texts = {}
local function text_of(n)
  local text = texts[n]
  if not text then
    text = whole(n)
    texts[n] = text
  end
  return text
end

-- Finds how many jobs a lane may yield now.
local function open_lane(name, running, restricted)
  local list, rule = lane_list(name), rule_for(name)
  local length = call_on('list', 'LLEN', list)
  local lane = {
    name = name, list = list, rule = rule, length = length, room = length, running = tonumber(running) or 0,
    window = false, taken = 0, tickets = {},
  }
  if rule.max_running > 0 then lane.room = min(lane.room, rule.max_running - lane.running) end
  if rule.limit > 0 then
    lane.window = open_window(key('rate:' .. name), rule.limit, rule.window)
    lane.room = min(lane.room, lane.window.room)
  end
  if restricted then restrict_lane(lane) end
  return lane
end

-- Removes and counts what was taken. Returns the lane's next turn, or nil if it is empty.
local function close_lane(lane)
  local taken, rule, now = lane.taken, lane.rule, now_us()
  if lane.index then
    remove_at(lane.list, lane.index)
  elseif taken > 0 then
    call('LTRIM', lane.list, '0', text_of(-taken - 1))
  end
  if taken > 0 and lane.probe then note_probe(lane) end
  if lane.window then admit_to_window(lane.window, lane.tickets) end
  if taken == lane.length then return nil end
  if lane.window and lane.window.room <= 0 then return window_frees_at(lane.window) end
  if rule.max_running > 0 and lane.running + taken >= rule.max_running then return now + SLOT_WAIT end
  return taken >= lane.room and lane.not_before or now
end

-- A probe is the lane's only claim. It is not always the first job, unless the lane is ordered.
local function take_probe(lane, claims)
  local ordered = is_ordered(lane.name)
  lane.index = ordered and -1 or probe_index(lane.probe or args.probe, lane.length)
  table.insert(claims.probes, {
    position = #claims.entries + 1, index = lane.index, ordered = ordered, for_key = lane.probe ~= nil,
  })
  return call('LINDEX', lane.list, lane.index)
end

local function commit_lanes(lanes, slots)
  local counts, next_turns, emptied, taken = {}, {}, {}, 0
  for _, lane in ipairs(lanes) do
    local turn = close_lane(lane)
    if not turn then
      emptied[#emptied + 1] = lane.name
    elseif lane.taken > 0 or turn ~= now_us() then -- A lane that was not reached keeps its place.
      next_turns[#next_turns + 1] = text_of(turn)
      next_turns[#next_turns + 1] = lane.name
    end
    if lane.taken > 0 and lane.name ~= '' then
      counts[#counts + 1] = lane.name
      counts[#counts + 1] = text_of(lane.running + lane.taken)
    end
    taken = taken + lane.taken
  end
  bulk('HSET', key('slots:' .. args.owner), slots)
  bulk('HSET', key('running'), counts)
  bulk('ZADD', key('turns'), next_turns)
  bulk('ZREM', key('turns'), emptied)
  count_held(-taken)
end

-- Takes one job from each lane whose turn has come, round after round.
local function claim_from_lanes(claims)
  local want, now = claims.want - #claims.entries, text_of(now_us())
  local names = call_on('zset', 'ZRANGE', key('turns'), '-inf', now, 'BYSCORE', 'LIMIT', 0, want)
  -- The first release gives every lane a turn when it starts, wait lists too. One that has been
  -- read already must not be read again before its jobs are removed.
  for i = #names, 1, -1 do
    if claims.woken_lanes[names[i]] then table.remove(names, i) end
  end
  if #names == 0 then return end
  expect(key('slots:' .. args.owner), 'hash')
  local running, lanes, restricted = call_on('hash', 'HMGET', key('running'), unpack(names)), {}, is_restricted()
  -- Opening a lane costs more than a job does, so in a large claim a turn is worth up to four jobs.
  local share, offered = min(math.ceil(want / 16), 4), 0
  for i, name in ipairs(names) do
    lanes[i] = open_lane(name, running[i], restricted)
    offered = offered + max(0, min(lanes[i].room, share))
    if offered >= want then break end
  end

  local slots, round = {}, lanes
  while #round > 0 do
    local again = {}
    for _, lane in ipairs(round) do
      if lane.taken < lane.room and claims.has_room() then
        local taken = lane.taken + 1
        local ticket = claims.add((lane.probe or args.probe) and take_probe(lane, claims) or call('LINDEX', lane.list, text_of(-taken)))
        lane.taken, lane.tickets[taken] = taken, ticket
        again[#again + 1] = lane
        if lane.name ~= '' then
          slots[#slots + 1] = ticket
          slots[#slots + 1] = lane.name
        end
      end
    end
    round = again
  end
  claims.on_commit(function() commit_lanes(lanes, slots) end)
end

-- The microsecond at which a lane may next be tried, or nil if there is none.
local function next_turn()
  local turn = tonumber(call_on('zset', 'ZRANGE', key('turns'), 0, 0, 'WITHSCORES')[2])
  return turn and turn < NEVER and turn or nil
end
