-- Per-key limits. Each key's jobs wait in order in a lane, the list held:KEY.
--
--   turns        sorted set  each lane that has jobs, by when it may next be tried
--   running      hash        how many jobs each key has claimed
--   slots:OWNER  hash        the key of each of an owner's claims, so that its slots end with its lease
--   rate:KEY     sorted set  the key's admissions
--
-- Times are microseconds. The lane of the empty key has no limits.

-- A lane whose slots are full is called when one frees. This is only a backstop.
local SLOT_WAIT = 30e6

local function now_us()
  local t = call('TIME')
  return t[1] * 1e6 + t[2]
end

-- A whole number as text. Formatting is dear, and a batch needs the same few again and again.
local texts = {}
local function whole(n)
  local text = texts[n]
  if not text then
    text = format('%d', n)
    texts[n] = text
  end
  return text
end

-- Returns a function from a key to its {max_running, limit, window}, where 0 is no limit.
local function read_rules(json)
  local none = {0, 0, 0}
  local rules = json ~= '' and cjson.decode(json)
  return function(name)
    if not rules or name == '' then return none end
    if rules.exact[name] then return rules.exact[name] end
    for _, p in ipairs(rules.patterns) do
      if #name >= #p.prefix + #p.suffix and sub(name, 1, #p.prefix) == p.prefix
        and sub(name, #name - #p.suffix + 1) == p.suffix then return p.rule end
    end
    return rules.default
  end
end

-- Frees the slots of up to MAX_ENTRIES claims, and returns each one's key, or false.
local function free_slots(owner, tickets, now)
  local slots = key('slots:' .. owner)
  local names = call('HMGET', slots, unpack(tickets))
  call('HDEL', slots, unpack(tickets))
  local running, freed, due, idle, at = key('running'), {}, {}, {}, whole(now)
  for _, name in ipairs(names) do
    if name then freed[name] = (freed[name] or 0) + 1 end
  end
  for name, n in pairs(freed) do
    if call('HINCRBY', running, name, whole(-n)) <= 0 then idle[#idle + 1] = name end
    due[#due + 1] = at
    due[#due + 1] = name
  end
  if #idle > 0 then call('HDEL', running, unpack(idle)) end
  if #due > 0 then call('ZADD', key('turns'), 'XX', 'LT', unpack(due)) end
  return names
end

-- Reads two sections: the tickets of settled claims, and then, newest first, those
-- of them that go back or did not run: its place among the tickets, the entry if it
-- goes back, until when (in milliseconds) it is held up, and 1 to refund its admission.
-- Returns true if a lane may have gained a job.
local function leave_lanes(owner, rule_for)
  local first, last = section()
  local first_unused, last_unused = section()
  if first > last then return end
  local now = now_us()
  local names = free_slots(owner, {unpack(ARGV, first, last)}, now)

  for i = first_unused, last_unused, 4 do
    local place, entry, held_until = tonumber(ARGV[i]), ARGV[i + 1], tonumber(ARGV[i + 2])
    local name = names[place]
    if name and ARGV[i + 3] == '1' then call('ZREM', key('rate:' .. name), ARGV[first + place - 1]) end
    if entry == '' then -- it has gone elsewhere
    elseif name and (not held_until or rule_for(name)[1] == 1) then
      -- Where a key's order matters, a job that is held up holds up its lane.
      call('RPUSH', key('held:' .. name), entry)
      call('ZADD', key('turns'), whole(held_until and held_until * 1000 or now), name)
      call('HINCRBY', key('state'), 'held', 1)
    elseif held_until then
      call('ZADD', key('blocked'), seconds(held_until), entry)
    else
      call('RPUSH', queue, entry)
    end
  end
  return first_unused <= last_unused
end
