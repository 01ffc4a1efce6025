-- Acquires, extends or releases the locks in KEYS. Each is safe to repeat with the same token.
--
-- In:  acquire (whether to take a free lock)
--      tokens, ttls: one of each for every key. A ttl is text, and '0' releases the lock
-- Out: owned (for each lock, whether its token has it now), fault (about a key of another type)
local owned, released, has_written, fault = {}, {}, false, nil
for i, name in ipairs(KEYS) do
  local token, ttl, holder = args.tokens[i], args.ttls[i], redis.pcall('GET', name)
  owned[i] = false
  if holder == token and ttl == '0' then
    released[#released + 1] = name
  elseif holder == token then
    owned[i] = call('PEXPIRE', name, ttl) == 1
  elseif args.acquire and not holder then
    -- A full Redis refuses a script only if its first write needs memory.
    has_written = has_written or call('DEL', name)
    call('SET', name, token, 'PX', ttl)
    owned[i] = true
  elseif type(holder) == 'table' then
    fault = name .. ': ' .. holder.err
  end
end
if released[1] then call('DEL', unpack(released)) end
return reply({owned = owned, fault = fault})
