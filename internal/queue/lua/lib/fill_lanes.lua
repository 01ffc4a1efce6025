-- Adding a page of jobs to their lanes.
-- include: lanes

-- The lanes to fill, in a list and by name. Each is a list of the entries for its back, in the order of
-- pushing. It may have another, `front`.
local lanes_to_fill, lanes_by_name = {}, {}

-- Returns the lane that jobs with this key and priority go to. It is a check, so it comes before any write.
local function lane_to_fill(job_key, priority)
  local name = lane_for(job_key, priority)
  local lane = lanes_by_name[name]
  if lane then return lane end
  if #lanes_to_fill == 0 then check_all_turns() end
  check_turns(priority or 0)
  -- The nil makes room for a first entry.
  lane = {nil, name = name, list = lane_list(name), key = job_key, priority = name ~= job_key and priority or 0}
  call_on('list', 'LLEN', lane.list)
  lanes_to_fill[#lanes_to_fill + 1], lanes_by_name[name] = lane, lane
  return lane
end

local function add_to_lane(lane, entry, at_front)
  if at_front then lane.front = lane.front or {} end
  local entries = at_front and lane.front or lane
  entries[#entries + 1] = entry
end

local function fill_lanes()
  local turns, count, now = {}, 0, whole(now_us())
  for _, lane in ipairs(lanes_to_fill) do
    local list, front = lane.list, lane.front
    local was_empty = #lane > 0 and call('LPUSH', list, unpack(lane)) == #lane
    if front then bulk('RPUSH', list, front) end
    local added = #lane + (front and #front or 0)
    if added > 0 and (not rule_for(lane.key).ordered or not front and #priorities() == 1 and priority_of(lane[1]) == 0) then
      local due = turns[lane.priority] or {}
      turns[lane.priority], due[#due + 1] = due, now
      due[#due + 1] = lane.name
    elseif was_empty or front then -- An ordered lane has a new first job, and so maybe another priority.
      set_turn(lane.name, now_us())
    end
    count = count + added
  end
  for priority, due in pairs(turns) do
    call('ZADD', turns_of(priority), 'NX', unpack(due))
    use_priority(priority)
  end
  count_held(count)
end
