-- Under per_key, each key's jobs wait in order in a lane, which is the list held:KEY.
--
--   turns        sorted set  each lane that has jobs, by when it may next be tried
--   running      hash        how many claims each key has
--   slots:OWNER  hash        the key of each of an owner's claims, so that its slots end with its lease
--   rate:KEY     sorted set  the key's admissions
--
-- Times are microseconds. The lane of the empty key has no limits. The field "held" of the
-- state hash counts the jobs in all lanes.
-- include: keygroup, effects

-- A wait list is stored as a lane whose turn never comes.
local NEVER = 9e15

local NO_LIMITS = {max_running = 0, limit = 0, window = 0}

local function lane_list(name)
  return key('held:' .. name)
end

-- A key's {max_running, limit, window} by args.rules, where 0 means no limit.
local function rule_for(name)
  local rules = args.rules
  if not rules or name == '' then return NO_LIMITS end
  if rules.exact[name] then return rules.exact[name] end
  for _, p in ipairs(rules.patterns) do
    if #name >= #p.prefix + #p.suffix and sub(name, 1, #p.prefix) == p.prefix
      and sub(name, #name - #p.suffix + 1) == p.suffix then return p.rule end
  end
  return rules.default
end

-- A key that runs one job at a time starts its jobs in the order of their arrival.
local function is_ordered(name)
  return rule_for(name).max_running == 1
end

local function check_lane(name)
  expect(key('turns'), 'zset')
  expect(lane_list(name), 'list')
end

local function count_held(change)
  if change ~= 0 then call('HINCRBY', key('state'), 'held', change) end
end

local function check_slots()
  expect(key('slots:' .. args.owner), 'hash')
  expect(key('running'), 'hash')
  expect(key('turns'), 'zset')
end

-- Frees the slots of up to MAX_ENTRIES claims, and gives their lanes a turn.
-- Returns each claim's key, or false if it had no slot.
local function free_slots(tickets)
  local slots = key('slots:' .. args.owner)
  local names = call('HMGET', slots, unpack(tickets))
  call('HDEL', slots, unpack(tickets))
  local running, freed, due, idle, now = key('running'), {}, {}, {}, whole(now_us())
  for _, name in ipairs(names) do
    if name then freed[name] = (freed[name] or 0) + 1 end
  end
  for name, n in pairs(freed) do
    if call('HINCRBY', running, name, n == 1 and '-1' or whole(-n)) <= 0 then idle[#idle + 1] = name end
    due[#due + 1] = now
    due[#due + 1] = name
  end
  if #idle > 0 then call('HDEL', running, unpack(idle)) end
  if #due > 0 then call('ZADD', key('turns'), 'XX', 'LT', unpack(due)) end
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
