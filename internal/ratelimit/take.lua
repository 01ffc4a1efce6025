-- Admits the first tokens (ARGV[3] on) that fit in the window. Times are microseconds.
-- Returns {admitted, remaining, time until there is room}.
local set, limit, window = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]

local function score(micros)
  return string.format('%.6f', micros / 1e6)
end

-- A full Redis allows this write, and so the later ones. Many old members go a batch at a time.
local old = redis.call('ZCOUNT', set, '-inf', score(now - window))
local dropped = math.min(old, 5000)
redis.call('ZREMRANGEBYRANK', set, dropped > 0 and 0 or 1, dropped > 0 and dropped - 1 or 0)
local used = redis.call('ZCARD', set) - (old - dropped)

-- A call admits its tokens from the first, so a repeat finds them in the same order.
local admitted = 0
while admitted < #ARGV - 2 and redis.call('ZSCORE', set, ARGV[admitted + 3]) do admitted = admitted + 1 end

local fresh, at, members = math.min(#ARGV - 2 - admitted, limit - used), score(now), {}
if fresh > 0 then
  for i = 1, fresh do members[2 * i - 1], members[2 * i] = at, ARGV[admitted + i + 2] end
  redis.call('ZADD', set, unpack(members))
  local ttl = math.ceil(window / 1000) + 1
  if redis.call('PTTL', set) < ttl then redis.call('PEXPIRE', set, ttl) end
  admitted, used = admitted + fresh, used + fresh
end

if used < limit then return {admitted, limit - used, 0} end
local next_out = redis.call('ZRANGE', set, -limit, -limit, 'WITHSCORES')[2]
return {admitted, 0, math.max(1, math.ceil(next_out * 1e6 + window - now))}
