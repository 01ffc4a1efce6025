-- include: lanes

-- Adds entries to lanes. Each lane has a list `front` and a list `back`, in the order of pushing.
local function fill_lanes(lanes)
  local turns, count, now = {}, 0, whole(now_us())
  for lane, entries in pairs(lanes) do
    local list, name, priority = lane_list(lane), key_of(lane)
    local has_new_first = rule_for(name).ordered and (#entries.front > 0 or call('EXISTS', list) == 0)
    bulk('LPUSH', list, entries.back)
    bulk('RPUSH', list, entries.front)
    if has_new_first then
      set_turn(lane, now_us())
    elseif not rule_for(name).ordered or #priorities() == 1 then
      local due = turns[priority or 0] or {}
      turns[priority or 0], due[#due + 1], due[#due + 2] = due, now, lane
    end
    count = count + #entries.back + #entries.front
  end
  for priority, due in pairs(turns) do
    call('ZADD', turns_of(priority), 'NX', unpack(due))
    use_priority(priority)
  end
  count_held(count)
end
