-- Announces what take.lua has counted, as one event for each action, state and source.
-- Returns how many events that was.
local tally = key('tally')
expect(tally, 'hash')
local counts = call('HGETALL', tally)
if #counts == 0 then return 0 end
expect(key('state'), 'hash')
local now = now_ms()

call('DEL', tally) -- a full Redis allows this write, and so the later ones
for i = 1, #counts, 2 do
  local kind, state, source = string.match(counts[i], '^(%S+) (%S+) (%S+)$')
  if kind then announce(source, now, {kind, format('{"state":"%s","count":%s}', state, counts[i + 1])}, 1, 2) end
end
return #counts / 2
