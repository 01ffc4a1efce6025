-- Counts a queue's jobs at one instant. Returns {now, waiting, scheduled, held,
-- processing, dead, ever taken, 1 if paused, the next entry or '', jobs in lanes}.
expect(queue, 'list')
for name, kind in pairs({state = 'hash', scheduled = 'zset', blocked = 'zset', dead = 'list'}) do expect(key(name), kind) end
local next_entry = call('LINDEX', queue, -1) or ''
if oversized(next_entry) then next_entry = '' end

local state, fields, processing = call('HGETALL', key('state')), {}, 0
for i = 1, #state, 2 do
  fields[state[i]] = state[i + 1]
  local owner = string.match(state[i], '^owner:(.*)')
  if owner then processing = processing + call('LLEN', key('processing:' .. owner)) end
end
return {
  now_ms(), call('LLEN', queue), call('ZCARD', key('scheduled')), (fields.held or 0) + call('ZCARD', key('blocked')),
  processing, call('LLEN', key('dead')), tonumber(fields.taken or 0), fields.paused and 1 or 0, next_entry,
  tonumber(fields.held or 0),
}
