-- Claiming from the lanes, which take turns.
-- include: open_lane

-- The lanes of a priority whose turn has come, and their keys. A key has two only after
-- `ordered` was changed, and then one waits, since they would not see each other's claims.
local function due_lanes(priority, count)
  local names, keys, seen = {}, {}, {}
  for _, name in ipairs(call_on('zset', 'ZRANGE', turns_of(priority), '-inf', text_of(now_us()), 'BYSCORE', 'LIMIT', '0', text_of(count))) do
    local job_key = key_of(name)
    if not seen[job_key] then seen[job_key], names[#names + 1], keys[#keys + 1] = true, name, job_key end
  end
  return names, keys
end

-- Takes one job from each lane of a priority whose turn has come, round after round. Returns
-- whether it has left room, though further lanes of that priority may have had a job to give.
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

  local slots, round, each = {}, lanes, math.ceil(want / #lanes)
  while #round > 0 do
    local again = {}
    for i = 1, #round do
      local lane = round[i]
      if lane.taken < lane.room and claims.has_room() then
        local suffix = claims.add((lane.probe or args.probe) and take_probe(lane, claims) or next_in_lane(lane, each))
        lane.taken, again[#again + 1] = lane.taken + 1, lane
        if lane.key ~= '' then
          local ticket = args.ticket .. suffix
          slots[#slots + 1] = ticket
          slots[#slots + 1] = lane.name
          if lane.window then lane.tickets[lane.taken] = ticket end
        end
      end
    end
    round = again
  end
  claims.has_slots = claims.has_slots or #slots > 0
  claims.on_commit(function() commit_lanes(lanes, slots, priority) end)
  claims.commit()
  return #names == want and claims.has_room()
end

-- The microsecond at which a lane may next be tried, or nil if there is none.
local function next_turn()
  local soonest = NEVER
  for _, priority in ipairs(priorities()) do
    local turn = tonumber(call_on('zset', 'ZRANGE', turns_of(priority), '0', '0', 'WITHSCORES')[2])
    if not turn then forget_if_unused(priority) end
    soonest = min(soonest, turn or NEVER)
  end
  return soonest < NEVER and soonest or nil
end
