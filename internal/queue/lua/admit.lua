-- Checks claimed jobs against unique and cache. A cache key is either '=' and a
-- result, or '>' and the owner and ticket of the claim that is computing it.
--
-- Returns {'fenced'}, {'stale'} or {'ok', now, an answer for as many jobs as fit}:
-- 'run', 'duplicate', 'wait', or '=' and the result.
local owner, number = arg(), tonumber(arg())
local first, last = section()

-- A late copy of this call would leave markers that no settlement clears.
local mark = call('HGET', key('state'), 'owner:' .. owner)
if not mark then return {'fenced'} end
if parse_mark(mark) ~= number then return {'stale'} end

local now = now_ms()
ignore_maxmemory()

local function admit(value, ref, window, unique_ttl, cache, claim, claim_ttl)
  if value ~= '' and accept_unique(value, ref, tonumber(window), unique_ttl, now) then return 'duplicate' end
  if cache == '' then return 'run' end
  local cached = call('GET', key(cache)) or ''
  if sub(cached, 1, 1) == '=' then return cached end
  local other = cached ~= claim and string.match(cached, '^>(%S+)')
  if other and call('HEXISTS', key('state'), 'owner:' .. other) == 1 then return 'wait' end
  call('SET', key(cache), claim, 'PX', claim_ttl)
  return 'run'
end

local answers, bytes = {}, 0
for i = first, last, 7 do
  local answer = admit(unpack(ARGV, i, i + 6))
  answers[#answers + 1], bytes = answer, bytes + #answer
  if bytes >= MAX_BYTES then break end
end
return {'ok', now, answers}
