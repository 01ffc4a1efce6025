-- Fences an owner and hands a batch of its entries back to the front of the queue.
-- Those that it had claimed are marked as lost, and whoever claims them next
-- charges the attempt. Those that only BLMOVE had touched go back unchanged.
--
-- Returns {entries moved, entries and slots left}.
local owner = arg()
local list = key('processing:' .. owner)
local CLAIM = '{"jobd":{"claim":"'

ignore_maxmemory()
call('HDEL', key('state'), 'owner:' .. owner)
local tickets = call('HRANDFIELD', key('slots:' .. owner), MAX_ENTRIES)
if #tickets > 0 then free_slots(owner, tickets, now_us()) end

local moved, bytes = 0, 0
while moved < MAX_ENTRIES and bytes < MAX_BYTES do
  local entry = call('LINDEX', list, 0)
  if not entry then break end
  if sub(entry, 1, #CLAIM) == CLAIM then
    entry = '{"jobd":{"lost":"' .. sub(entry, #CLAIM + 1)
  end
  call('RPUSH', queue, entry)
  call('LTRIM', list, 1, -1)
  moved, bytes = moved + 1, bytes + #entry
end
return {moved, call('LLEN', list) + call('HLEN', key('slots:' .. owner))}
