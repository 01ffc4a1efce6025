-- Adds a job for each stream entry that the queue has not had, in order.
--
-- As in push.lua, an entry's marker outlives the deadline of any call that carries
-- the entry, and a full Redis refuses the call before it has written anything.
-- The section has each entry's token, its bytes and, if it is dead, its event.
--
-- Returns {'ok' or 'late', now, the last token that was new or ''}.
local deadline, ttl, source = tonumber(arg()), arg(), arg()
local bookmark, position = key(arg()), arg()
local now = now_ms()
if now > deadline then return {'late', now} end
expect(queue, 'list')
expect(key('dead'), 'list')
expect(key('state'), 'hash')
expect(bookmark, 'string')
local furthest = call('GET', bookmark)

local newest, events = '', {}
local first, last = section()
for i = first, last, 3 do
  local token, entry, event = unpack(ARGV, i, i + 2)
  local marker = key('sent:' .. token)
  if call('EXISTS', marker) == 0 then
    call('LPUSH', event == '' and queue or key('dead'), entry)
    call('SET', marker, '', 'PX', ttl)
    newest = token
    if event ~= '' then
      events[#events + 1] = 'dead'
      events[#events + 1] = event
    end
  end
end
if newest ~= '' and (not furthest or position > furthest) then call('SET', bookmark, position, 'PX', ttl) end
announce(source, now, events, 1, #events)
return {'ok', now, newest}
