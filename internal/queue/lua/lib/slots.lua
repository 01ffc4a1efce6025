-- What a key's jobs hold under per_key.
--
--   running      hash    how many claims each key has
--   slots:OWNER  hash    the lane of each of an owner's claims, so that its slots end with its lease
--   holder:KEY   string  the ref of the job for which an ordered key waits while that is scheduled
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

local function is_held_for_retry(name)
  return call('EXISTS', key('holder:' .. name)) == 1
end

-- Lets a key go on if it waits for this job, and returns whether it did.
local function release_key(job)
  local marker = key('holder:' .. job.key)
  if redis.pcall('GET', marker) ~= job.ref then return false end
  call('DEL', marker)
  set_turns_of_keys({job.key}, now_us(), true)
  return true
end

define_effect('hold_key', {
  apply = function(jobs)
    for _, job in ipairs(jobs) do
      if rule_for(job.key).ordered then call('SET', key('holder:' .. job.key), job.ref, 'PX', job.ttl) end
    end
  end,
})

define_effect('release_key', {
  check = check_all_turns,
  apply = function(jobs)
    for _, job in ipairs(jobs) do release_key(job) end
  end,
})
