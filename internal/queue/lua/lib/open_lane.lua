-- Opening a lane to see what it may yield, and closing it once jobs have been claimed from it.
-- include: slots, holders, restrictions, window

-- A lane whose slots are full is given a turn when one frees. This is only a backstop.
local SLOT_WAIT = 30e6

-- Finds how many jobs a lane may yield now.
local function open_lane(name, job_key, running, restricted)
  local list, rule = lane_list(name), rule_for(job_key)
  local length = call_on('list', 'LLEN', list)
  local lane = {name = name, key = job_key, list = list, rule = rule, length = length, room = length, running = tonumber(running) or 0, taken = 0}
  if rule.max_running > 0 then lane.room = min(lane.room, rule.max_running - lane.running) end
  if rule.limit > 0 then
    lane.window, lane.tickets = open_window(key('rate:' .. job_key), rule.limit, rule.window), {}
    lane.room = min(lane.room, lane.window.room)
  end
  if restricted then restrict_lane(lane) end
  local retry_at = rule.ordered and lane.room > 0 and held_until(job_key)
  if retry_at then lane.room, lane.not_before = 0, retry_at end
  return lane
end

local bytes_read = 0

-- Returns a lane's next entry. It reads up to `share` at a time. An entry's size is unknown until
-- it has been read, so a lane's reads take one until that was small, and so do all once the script has read much.
local function next_in_lane(lane, share)
  if lane.ahead and lane.ahead[1] then return table.remove(lane.ahead) end
  local last, count = -lane.taken - 1, min(share - lane.taken % share, lane.room - lane.taken, 16)
  if count == 1 or not lane.small or bytes_read > MAX_BYTES / 4 then
    local entry = call('LINDEX', lane.list, text_of(last))
    bytes_read, lane.small = bytes_read + #entry, #entry < MAX_BYTES / 16
    return entry
  end
  local ahead = call('LRANGE', lane.list, text_of(last - count + 1), text_of(last))
  for i = 1, #ahead do bytes_read = bytes_read + #ahead[i] end
  lane.ahead = ahead
  return table.remove(ahead)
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
