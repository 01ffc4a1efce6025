-- Adds a job for each stream entry that the queue has not had, in order.
--
-- As in push.lua, an entry's marker outlives the deadline of any call that carries
-- the entry, and a full Redis refuses the call before it has written anything.
--
-- In:  deadline_ms, ttl_ms, source, items, tokens (one for each item),
--      bookmark (a companion's name), position (the last entry's id, padded)
-- Out: now_us, late, newest (the last token that was new)
-- include: enqueue
if now_ms() > args.deadline_ms then return reply({now_us = now_us(), late = true}) end

local bookmark, items, tokens = key(args.bookmark), {}, {}
local furthest = call_on('string', 'GET', bookmark)
for i, token in ipairs(args.tokens) do
  if call('EXISTS', key('sent:' .. token)) == 0 then items[#items + 1], tokens[#tokens + 1] = args.items[i], token end
end
check_enqueue(items)

local events, ttl = enqueue(items), whole(args.ttl_ms)
for _, token in ipairs(tokens) do call('SET', key('sent:' .. token), '', 'PX', ttl) end
if #items > 0 and (not furthest or args.position > furthest) then call('SET', bookmark, args.position, 'PX', ttl) end
if #events > 0 then announce(events) end
return reply({now_us = now_us(), newest = tokens[#tokens]})
