-- Adds a batch of entries to a queue, once for each token.
--
-- The token's marker outlives the deadline, so a repeat finds either the marker
-- or that it is too late. Producers are refused by a full Redis; entries that
-- are only moving (forced) are not.
--
-- The last section has the entries that are checked one by one: each one's unique
-- value (or ''), ref, window, marker's ttl, score (or ''), bytes, and the event
-- for if it is dropped. Events for the other entries come before that section.
--
-- Returns {'ok' or 'late', now, for each of those the ref that it duplicates, joined by commas}.
local marker, deadline, ttl, forced = key('sent:' .. arg()), tonumber(arg()), arg(), arg() == '1'
local source, now = arg(), now_ms()

local answer = call('GET', marker)
if answer then return {'ok', now, answer} end
if now > deadline then return {'late', now} end
expect(queue, 'list')
if forced then ignore_maxmemory() end
deliver('LPUSH')

local first_event, last_event = section()
local first, last = section()
if first <= last then expect(key('scheduled'), 'zset') end
local holders, dropped = {}, {}
for i = first, last, 7 do
  local value, ref, window, unique_ttl, score, entry, event = unpack(ARGV, i, i + 6)
  local holder = value ~= '' and accept_unique(value, ref, tonumber(window), unique_ttl, now)
  holders[#holders + 1] = holder or ''
  if holder then
    dropped[#dropped + 1] = 'duplicate'
    dropped[#dropped + 1] = event
  elseif score == '' then
    call('LPUSH', queue, entry)
  else
    call('ZADD', key('scheduled'), score, entry)
  end
end
answer = table.concat(holders, ',')
call('SET', marker, answer, 'PX', ttl)
announce(source, now, ARGV, first_event, last_event)
announce(source, now, dropped, 1, #dropped)
return {'ok', now, answer}
