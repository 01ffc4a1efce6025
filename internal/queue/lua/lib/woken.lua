-- Claiming from the wait lists.
-- include: waits

-- Moves the parked jobs that have expired to the front of the queue, where a claim ends them.
local function unpark_expired()
  local bytes = 0
  for _, member in ipairs(call_on('zset', 'ZRANGE', key('expiring'), '-inf', whole(now_ms()), 'BYSCORE', 'LIMIT', '0', '100')) do
    local place, name = match(member, '^(%d+) (.*)$')
    check_wait_list(name)
    local list = lane_list(wait_lane(name))
    local index, entry = find_place(list, tonumber(place))
    if index then
      push_front({entry})
      remove_at(list, index)
      left_wait_list(name, 1)
      bytes = bytes + #entry
    end
    call('ZREM', key('expiring'), member)
    if bytes >= MAX_BYTES then break end
  end
end

-- Claims the first job of each woken list, or as many as fit if all of its jobs were woken.
-- A waiting key is given its turn instead. Returns whether it has left any job for being below this priority.
local function claim_woken(claims, least)
  local woken = call('ZRANGE', key('waits'), '-inf', text_of(WAKE_ONE), 'BYSCORE', 'LIMIT', '0', text_of(max(claims.want, least > 0 and 100 or 0)), 'WITHSCORES')
  local left = false
  for i = 1, #woken, 2 do
    if not claims.has_room() then break end
    local name, all = woken[i], tonumber(woken[i + 1]) == WAKE_ALL
    check_wait_list(name)
    local list, expiries, too_low = lane_list(wait_lane(name)), {}, false
    local waiting_key, key_place = first_waiting_key(name)
    for _ = 1, all and MAX_ENTRIES or 1 do
      local entry = call('LINDEX', list, text_of(-#expiries - 1))
      if waiting_key and (not entry or key_place < place_of(entry)) then
        set_turns_of_keys({waiting_key}, now_us())
        call('ZREM', key('waiting-keys:' .. name), waiting_key)
        waiting_key, key_place = first_waiting_key(name)
      elseif entry and priority_of(entry) < least then
        left, too_low = true, true
        break
      elseif entry and claims.has_room() then
        claims.add(entry)
        claims.woken[#claims.woken + 1] = #claims.entries
        expiries[#expiries + 1] = whole(place_of(entry)) .. ' ' .. name
      else
        break
      end
    end
    claims.on_commit(function()
      call('LTRIM', list, '0', text_of(-#expiries - 1))
      bulk('ZREM', key('expiring'), expiries)
      if not all and not too_low then call('ZADD', key('waits'), whole(now_ms() + WAKE_GRACE), name) end
      left_wait_list(name, #expiries)
    end)
  end
  claims.commit()
  return left
end

-- Returns whether any job waits, whether any has been woken, and when the next expires or nil.
local function describe_waits()
  local first = call('ZRANGE', key('waits'), '0', '0', 'WITHSCORES')[2]
  if not first then
    call('DEL', key('expiring')) -- It may still name jobs that an operator removed.
    return false
  end
  return true, tonumber(first) < 0, tonumber(call('ZRANGE', key('expiring'), '0', '0', 'WITHSCORES')[2])
end
