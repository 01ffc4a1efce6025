-- Counts a queue's jobs at one instant.
-- Returns {now, waiting, scheduled, processing, dead, ever taken, the next entry or ''}.
local state = call('HGETALL', key('state'))
local processing, taken = 0, 0
for i = 1, #state, 2 do
  local owner = string.match(state[i], '^owner:(.*)')
  if owner then processing = processing + call('LLEN', key('processing:' .. owner)) end
  if state[i] == 'taken' then taken = tonumber(state[i + 1]) end
end
return {
  now_ms(), call('LLEN', queue), call('ZCARD', key('scheduled')), processing,
  call('LLEN', key('dead')), taken, call('LINDEX', queue, -1) or '',
}
