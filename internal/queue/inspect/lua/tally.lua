-- Announces what take.lua has counted, as one event for each action, state and source.
--
-- include: events
local tally = key('tally')
local counts = call_on('hash', 'HGETALL', tally)
if #counts == 0 then return reply() end

call('DEL', tally) -- A full Redis allows this write, and so the later ones.
for i = 1, #counts, 2 do
  local action, state, source = match(counts[i], '^(%S+) (%S+) (%S+)$')
  if action then
    args.source = source -- The event is in the name of whoever acted.
    announce({{type = action, data = format('{"state":"%s","count":%s}', state, counts[i + 1])}})
  end
end
return reply()
