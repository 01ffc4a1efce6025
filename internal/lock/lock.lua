-- Acquires, extends or releases a lock for a token. Returns 1 if the token has or had it.
local lock, verb, token, ttl = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local holder = redis.call('GET', lock)
if holder == token then
  if verb == 'release' then return redis.call('DEL', lock) end
  return redis.call('PEXPIRE', lock, ttl)
end
if holder or verb ~= 'acquire' then return 0 end
-- After this write of nothing, a full Redis allows the next one.
redis.call('DEL', lock)
redis.call('SET', lock, token, 'NX', 'PX', ttl)
return 1
