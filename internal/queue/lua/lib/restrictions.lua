-- Three things restrict a queue or a key for a while, beyond its settings.
--
--   breaker:KEY    string      'open', when the next probe is due, and the probes so far;
--                              or 'ramp' and when the breaker closed
--   hold:KEY       string      a wait's hold on a key, as hold.lua describes it
--   abandoned      sorted set  the tickets of abandoned requests, by their deadline
--   abandoned:KEY  sorted set  those of one key
--
-- Times are milliseconds. The field "restricted" of the state hash says until when any of
-- these keys may exist, so that a queue without them never looks for them.
-- include: lanes

local PROBE_WAIT, MAX_PAUSE, BREAKER_LIFE = 5000, 60000, 600000
local RAMP_STEP, RAMP_LIFE = 250, 4000
local PROBE_DEPTH, PROBE_LEAD = 64, 100
-- The job that asked for a hold is given this long to get back to its lane.
local HOLD_LEAD = 50

local restricted_until = 0

local function restrict(until_ms)
  if until_ms > restricted_until then
    restricted_until = until_ms
    call('HSET', key('state'), 'restricted', whole(until_ms))
  end
end

local function is_restricted()
  return restricted_until > 0 and restricted_until > now_ms()
end

-- The index of the entry that the nth probe takes from a list. The first takes the oldest
-- and every second one the newest. The others take one at random near either end.
local function probe_index(n, length)
  if n % 2 == 1 then return 0 end
  local depth = n > 0 and now_us() % min(length, PROBE_DEPTH) or 0
  return n % 4 == 0 and -depth - 1 or depth
end

local function read_breaker(name)
  local text = redis.pcall('GET', key('breaker:' .. name))
  local state, at, probes = match(type(text) == 'string' and text or '', '^(%a+) (%d+) (%d+)$')
  return state, tonumber(at), tonumber(probes)
end

local function write_breaker(name, state, at, probes)
  local life = state == 'open' and BREAKER_LIFE or RAMP_LIFE
  call('SET', key('breaker:' .. name), format('%s %d %d', state, at, probes), 'PX', life)
  restrict(now_ms() + life)
end

-- How many abandoned requests still hold a slot. The suffix is '' or ':' and a key.
local function count_abandoned(suffix)
  return call_on('zset', 'ZCOUNT', key('abandoned' .. suffix), '(' .. whole(now_ms()), '+inf')
end

-- Narrows what a lane may yield. It sets lane.probe to the number of a probe, and
-- lane.not_before to the lane's next turn if all that it may yield is taken.
local function restrict_lane(lane)
  local now = now_ms()
  local function narrow(room, not_before)
    if room <= lane.room and room < lane.length then lane.not_before = not_before * 1000 end
    lane.room = min(lane.room, room)
  end
  local abandoned = lane.rule.max_running > 0 and count_abandoned(':' .. lane.key) or 0
  if abandoned > 0 then narrow(lane.rule.max_running - lane.running - abandoned, now + 1000) end

  local hold = key('hold:' .. own_key(lane.key))
  local left = call('PTTL', hold) -- More than the hold's length is left only after Redis's clock has stepped back.
  if left > 0 and left <= (tonumber(redis.pcall('GET', hold)) or 0) + 1000 then narrow(0, now + left + HOLD_LEAD) end

  local state, at, probes = read_breaker(lane.key)
  if state == 'open' and at > now and at <= now + MAX_PAUSE then
    narrow(0, at)
  elseif state == 'open' then
    lane.probe = probes
    narrow(1, now + PROBE_WAIT)
  elseif state == 'ramp' and lane.key ~= '' then
    narrow(2 ^ (1 + floor(max(0, now - at) / RAMP_STEP)) - lane.running, now + RAMP_STEP)
  end
end

-- A probe that gives no answer is followed by another after PROBE_WAIT.
local function note_probe(lane)
  write_breaker(lane.key, 'open', now_ms() + PROBE_WAIT, lane.probe + 1)
end
