-- Moves a batch of due entries out of a sorted set: from a queue's own sets to the queue
-- or from the shared set (KEYS[1]) to its outbox. Scheduled jobs join the
-- back of the queue. Blocked jobs have been claimed before, so they return to its front.
--
-- In:  horizon_ms, shared, token (for the outbox), source, all_blocked (move only blocked jobs, due or not)
-- Out: now_us, moved, next_ms (when the next entry is due, if that is blocked or within the horizon)
-- include: placeholder, oversized, positions, scheduled
local shared, set, now = args.shared, scheduled_set, now_ms()

-- Scores from here up are milliseconds, so the set is two timelines in a row.
local MILLIS_FROM = '100000000000'
local timelines = {
  {set = set, from = MILLIS_FROM, unit = 1, score = whole},
  {set = set, from = '-inf', unit = 1000, score = seconds},
}
check_scheduled()
if shared then
  expect(key('outbox'), 'list')
else
  timelines[3] = {set = key('blocked'), from = '-inf', unit = 1000, score = seconds, front = true}
  if args.all_blocked then timelines = {timelines[3]} end
  expect(queue, 'list')
  expect(key('blocked'), 'zset')
end

local has_index, refs = call('EXISTS', index_times) == 1, {}
local back, front, too_large, ranks, moved, bytes = {}, {}, {}, {}, 0, 0
for _, line in ipairs(timelines) do
  local due = call('ZCOUNT', line.set, line.from, line.front and args.all_blocked and '+inf' or line.score(now))
  local first = due > 0 and line.unit == 1 and call('ZCOUNT', line.set, '-inf', '(' .. MILLIS_FROM) or 0
  local taken, step = 0, 1
  while taken < due and moved < MAX_ENTRIES and bytes < MAX_BYTES do
    -- What is pushed to the front last runs first, so those are taken from the latest, batch after batch.
    -- As in read_run, the reads start short and stay short beside large entries.
    local rank, before = line.front and due - 1 - taken or first + taken, bytes
    for _, entry in ipairs(call('ZRANGE', line.set, whole(rank), whole(rank + min(step, due - taken, MAX_ENTRIES - moved) - 1))) do
      local ref, is_oversized = has_index and not line.front and ref_of(entry), #entry >= MAX_BYTES and oversized(entry)
      if ref then entry, refs[#refs + 1] = is_oversized and entry or without_label(entry, ref), ref end
      local into = is_oversized and too_large or line.front and front or back
      into[#into + 1], bytes, taken, moved = entry, bytes + #entry, taken + 1, moved + 1
      if bytes >= MAX_BYTES then break end
    end
    step = (line.front or bytes - before > MAX_BYTES / 8) and 1 or 16
  end
  if line.front then first = due - taken end
  if taken > 0 then ranks[#ranks + 1] = {line.set, first, first + taken - 1} end
end

-- An oversized entry is the batch's last. In the queue, a waiting BLMOVE would fetch it.
local large = too_large[1]
if large and not shared then expect(key('dead'), 'list') end

if moved > 0 then
  ignore_maxmemory()
  if shared then
    back[#back + 1] = large and or_placeholder(large)
    -- A repeat of this call may stage other entries, and a queue takes a token only once.
    local parts = {args.token .. '-' .. whole(now_us()), '\n'}
    for i, entry in ipairs(back) do parts[2 * i + 1], parts[2 * i + 2] = format('%d\n', #entry), entry end
    call('RPUSH', key('outbox'), table.concat(parts))
  else
    bulk('LPUSH', queue, back)
    push_front(front)
    if large then call('LPUSH', key('dead'), large) end
  end
  for _, range in ipairs(ranks) do call('ZREMRANGEBYRANK', unpack(range)) end
  if large and shared then set_never_due(large) end
  if large and not shared then announce_oversized(#large) end
end

-- The sweep is for the entries whose refs a script cannot read, and for those that others have removed.
local more_to_sweep = false
if has_index and not drop_unused_index() then
  remove_from_index(refs)
  more_to_sweep = sweep_index('-inf', '(' .. MILLIS_FROM) or sweep_index(MILLIS_FROM, '+inf')
end

local next_ms
if moved >= MAX_ENTRIES or bytes >= MAX_BYTES or more_to_sweep then
  next_ms = now
else
  for _, line in ipairs(timelines) do
    local last = line.front and '+inf' or line.score(now + args.horizon_ms) -- Polls seldom look for blocked jobs.
    local score = call('ZRANGE', line.set, line.from, last, 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2]
    if score then next_ms = min(next_ms or math.huge, max(now, math.ceil(tonumber(score) * line.unit))) end
  end
end
return reply({now_us = now_us(), moved = moved, next_ms = next_ms})
