-- Claiming from the lanes, which take turns.
-- include: slots, restrictions, window

-- A lane is given a turn when a slot frees, or when the retry that it waits for returns. These are only backstops.
local SLOT_WAIT, RETRY_WAIT = 30e6, 3600e6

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
local function open_lane(name, job_key, running, restricted)
  local list, rule = lane_list(name), rule_for(job_key)
  local length = call_on('list', 'LLEN', list)
  local lane = {
    name = name, key = job_key, list = list, rule = rule, length = length, room = length, running = tonumber(running) or 0,
    window = false, taken = 0, tickets = {},
  }
  if rule.max_running > 0 then lane.room = min(lane.room, rule.max_running - lane.running) end
  if rule.limit > 0 then
    lane.window = open_window(key('rate:' .. job_key), rule.limit, rule.window)
    lane.room = min(lane.room, lane.window.room)
  end
  if restricted then restrict_lane(lane) end
  if rule.ordered and lane.room > 0 and is_held_for_retry(job_key) then lane.room, lane.not_before = 0, now_us() + RETRY_WAIT end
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

-- A probe is the lane's only claim. It is not always the first job, unless the key is serial.
local function take_probe(lane, claims)
  local ordered = is_serial(lane.key)
  lane.index = ordered and -1 or probe_index(lane.probe or args.probe, lane.length)
  table.insert(claims.probes, {
    position = #claims.entries + 1, index = lane.index, ordered = ordered, for_key = lane.probe ~= nil,
  })
  return call('LINDEX', lane.list, lane.index)
end

local function commit_lanes(lanes, slots, priority)
  local counts, next_turns, emptied, taken = {}, {}, {}, 0
  for _, lane in ipairs(lanes) do
    local turn = close_lane(lane)
    if not turn then
      emptied[#emptied + 1] = lane.name
    elseif lane.rule.ordered and priority_of_lane(lane.name) ~= priority then
      set_turn(lane.name, turn)
    elseif lane.taken > 0 or turn ~= now_us() then -- A lane that was not reached keeps its place.
      next_turns[#next_turns + 1] = text_of(turn)
      next_turns[#next_turns + 1] = lane.name
    end
    if lane.taken > 0 and lane.key ~= '' then
      counts[#counts + 1] = lane.key
      counts[#counts + 1] = text_of(lane.running + lane.taken)
    end
    taken = taken + lane.taken
  end
  bulk('HSET', key('slots:' .. args.owner), slots)
  bulk('HSET', key('running'), counts)
  bulk('ZADD', turns_of(priority), next_turns)
  bulk('ZREM', turns_of(priority), emptied)
  if #emptied > 0 then forget_if_unused(priority) end
  count_held(-taken)
end

-- The lanes of a priority whose turn has come, and their keys. A key has two only after
-- `ordered` was changed, and then one waits, since they would not see each other's claims.
local function due_lanes(priority, count)
  local names, keys, seen = {}, {}, {}
  for _, name in ipairs(call_on('zset', 'ZRANGE', turns_of(priority), '-inf', text_of(now_us()), 'BYSCORE', 'LIMIT', 0, count)) do
    local job_key = key_of(name)
    if not seen[job_key] then seen[job_key], names[#names + 1], keys[#keys + 1] = true, name, job_key end
  end
  return names, keys
end

-- Takes one job from each lane of a priority whose turn has come, round after round.
local function claim_from_lanes(claims, priority)
  local want = claims.want - #claims.entries
  local names, keys = due_lanes(priority, want)
  if #names == 0 then return end
  expect(key('slots:' .. args.owner), 'hash')
  local running, lanes, restricted = call_on('hash', 'HMGET', key('running'), unpack(keys)), {}, is_restricted()
  -- Opening a lane costs more than a job does, so in a large claim a turn is worth up to four jobs.
  local share, offered = min(math.ceil(want / 16), 4), 0
  for i, name in ipairs(names) do
    lanes[i] = open_lane(name, keys[i], running[i], restricted)
    offered = offered + max(0, min(lanes[i].room, share))
    if offered >= want then break end
  end

  local slots, round = {}, lanes
  while #round > 0 do
    local again = {}
    for _, lane in ipairs(round) do
      if lane.taken < lane.room and claims.has_room() then
        local taken = lane.taken + 1
        local ticket = args.ticket .. claims.add((lane.probe or args.probe) and take_probe(lane, claims) or call('LINDEX', lane.list, text_of(-taken)))
        lane.taken, lane.tickets[taken] = taken, ticket
        again[#again + 1] = lane
        if lane.key ~= '' then
          slots[#slots + 1] = ticket
          slots[#slots + 1] = lane.name
        end
      end
    end
    round = again
  end
  claims.has_slots = claims.has_slots or #slots > 0
  claims.on_commit(function() commit_lanes(lanes, slots, priority) end)
  claims.commit()
end

-- The microsecond at which a lane may next be tried, or nil if there is none.
local function next_turn()
  local soonest = NEVER
  for _, priority in ipairs(priorities()) do
    local turn = tonumber(call_on('zset', 'ZRANGE', turns_of(priority), 0, 0, 'WITHSCORES')[2])
    if not turn then forget_if_unused(priority) end
    soonest = min(soonest, turn or NEVER)
  end
  return soonest < NEVER and soonest or nil
end
