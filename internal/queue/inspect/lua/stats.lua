-- Counts a queue's jobs at one instant.
--
-- Out: now_ms, waiting, scheduled, held, processing, dead, paused, taken (from the queue, ever),
--      in_lanes (the held jobs that are in lanes, or 0 if every lane is a wait list)
--      The entry, if there is one, is the queue's next.
-- include: lists, lanes
local state, fields, processing = call_on('hash', 'HGETALL', key('state')), {}, 0
for i = 1, #state, 2 do
  fields[state[i]] = state[i + 1]
  -- The lists' lengths would also count what BLMOVE has just taken, which is right.
  if sub(state[i], 1, 6) == 'owner:' then
    processing = processing + call_on('list', 'LLEN', key('processing:' .. sub(state[i], 7)))
  end
end

local held = tonumber(fields.held) or 0
local keys_wait = held > 0 and call_on('zset', 'ZCOUNT', key('turns'), '-inf', '(' .. whole(NEVER)) > 0
local next_entry = call_on('list', 'LINDEX', queue, -1)
return reply({
  now_ms = now_ms(),
  waiting = call('LLEN', queue),
  scheduled = call_on('zset', 'ZCARD', key('scheduled')),
  held = held + call_on('zset', 'ZCARD', key('blocked')),
  processing = processing,
  dead = call_on('list', 'LLEN', key('dead')),
  paused = fields.paused ~= nil,
  taken = tonumber(fields.taken) or 0,
  in_lanes = keys_wait and held or 0,
}, next_entry and not oversized(next_entry) and {next_entry} or {})
