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
  local freed, keys = {}, {}
  for i = 1, #names do
    local name = names[i] and key_of(names[i])
    names[i] = name
    if name then
      if not freed[name] then keys[#keys + 1] = name end
      freed[name] = (freed[name] or 0) + 1
    end
  end
  if #keys == 0 then return names end

  local running, counts, idle = call('HMGET', key('running'), unpack(keys)), {}, {}
  for i = 1, #keys do
    local left = (tonumber(running[i]) or 0) - freed[keys[i]]
    if left > 0 then counts[#counts + 1], counts[#counts + 2] = keys[i], text_of(left) else idle[#idle + 1] = keys[i] end
  end
  bulk('HSET', key('running'), counts)
  bulk('HDEL', key('running'), idle)
  set_turns_of_keys(keys, now_us(), true)
  return names
end

-- These two are lists of tickets. A job that did not run also gets its share of the key's rate back.
define_effect('free_slot', {check = check_slots, apply = free_slots})

define_effect('refund_slot', {
  check = check_slots,
  apply = function(tickets)
    for i, name in ipairs(free_slots(tickets)) do
      if name then redis.pcall('ZREM', key('rate:' .. name), tickets[i]) end
    end
  end,
})
