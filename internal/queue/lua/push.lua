-- Adds a batch of entries to a queue, once for each token.
--
-- The token's marker outlives the deadline, so a repeat finds either the marker
-- or that it is too late. Producers are refused by a full Redis; entries that
-- are only moving (forced) are not.
--
-- Returns {'ok' or 'late', now}.
local marker, deadline, ttl, forced = key('sent:' .. arg()), tonumber(arg()), arg(), arg() == '1'
local now = now_ms()

if call('EXISTS', marker) == 1 then return {'ok', now} end
if now > deadline then return {'late', now} end
expect(queue, 'list')
if forced then ignore_maxmemory() end
deliver('LPUSH')
call('SET', marker, '', 'PX', ttl)
return {'ok', now}
