-- include: lanes

-- Adds entries to lanes. Each lane has a list `front` and a list `back`, in the order of pushing.
local function fill_lanes(lanes)
  local turns, count, now = {}, 0, whole(now_us())
  for lane, entries in pairs(lanes) do
    local list, name, priority = lane_list(lane), key_of(lane)
    local was_empty = #entries.back > 0 and call('LPUSH', list, unpack(entries.back)) == #entries.back
    bulk('RPUSH', list, entries.front)
    if not rule_for(name).ordered or #entries.front == 0 and #priorities() == 1 and priority_of(entries.back[1]) == 0 then
      local due = turns[priority or 0] or {}
      turns[priority or 0], due[#due + 1], due[#due + 2] = due, now, lane
    elseif was_empty or #entries.front > 0 then -- An ordered lane has a new first job, and so maybe another priority.
      set_turn(lane, now_us())
    end
    count = count + #entries.back + #entries.front
  end
  for priority, due in pairs(turns) do
    call('ZADD', turns_of(priority), 'NX', unpack(due))
    use_priority(priority)
  end
  count_held(count)
end
