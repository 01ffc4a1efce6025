-- What a key's jobs hold under per_key.
--
--   running      hash    how many claims each key has
--   slots:OWNER  hash    the lane of each of an owner's claims, so that its slots end with its lease
-- include: lanes, effects

local function check_slots()
  expect(key('slots:' .. args.owner), 'hash')
  expect(key('running'), 'hash')
  check_all_turns()
end

-- Frees the slots of up to MAX_ENTRIES claims, and gives their keys' lanes a turn.
-- Returns each claim's key, or false if it had no slot.
local function free_slots(tickets)
  local slots = key('slots:' .. args.owner)
  local names = call('HMGET', slots, unpack(tickets))
  call('HDEL', slots, unpack(tickets))
  local running, freed, due, idle = key('running'), {}, {}, {}
  for i, lane in ipairs(names) do
    local name = lane and key_of(lane)
    names[i] = name
    if name then freed[name] = (freed[name] or 0) + 1 end
  end
  for name, n in pairs(freed) do
    if call('HINCRBY', running, name, n == 1 and '-1' or whole(-n)) <= 0 then idle[#idle + 1] = name end
    due[#due + 1] = name
  end
  if #idle > 0 then call('HDEL', running, unpack(idle)) end
  set_turns_of_keys(due, now_us(), true)
  return names
end

define_effect('free_slot', {
  check = check_slots,
  apply = function(slots)
    local tickets = {}
    for i, slot in ipairs(slots) do tickets[i] = slot.ticket end
    for i, name in ipairs(free_slots(tickets)) do
      if name and slots[i].refund then redis.pcall('ZREM', key('rate:' .. name), tickets[i]) end
    end
  end,
})
