-- Acquires, extends or releases the locks in KEYS. Each is safe to repeat with the same token.
--
-- In:  acquire (whether to take a free lock)
--      locks: a token for each key, and a ttl, where 0 releases the lock
-- Out: owned (for each lock, whether its token has it now), fault (about a key of another type)
local owned, fault = {}, nil
for i, lock in ipairs(args.locks) do
  local name = KEYS[i]
  local holder = redis.pcall('GET', name)
  owned[i] = false
  if type(holder) == 'table' then
    fault = name .. ': ' .. holder.err
  elseif holder == lock.token and lock.ttl == 0 then
    call('DEL', name)
  elseif holder == lock.token then
    owned[i] = call('PEXPIRE', name, lock.ttl) == 1
  elseif args.acquire and not holder then
    call('DEL', name) -- A full Redis refuses a script only if its first write needs memory.
    call('SET', name, lock.token, 'PX', lock.ttl)
    owned[i] = true
  end
end
return reply({owned = owned, fault = fault})
