-- Moves a batch of due entries out of a sorted set: from a queue's own sets to
-- the queue or, given a token, from the shared set (KEYS[1]) to its outbox.
-- Scheduled jobs join the back of the queue. Blocked jobs have had their turn
-- already, so they return to its front.
--
-- Returns {now, entries moved, when the next is due or 0}. It looks for the next
-- only as far as the horizon.
local horizon, token = tonumber(arg()), arg()
local set = token == '' and key('scheduled') or queue
local now = now_ms()

-- Scores from here up are milliseconds, so the set is two timelines in a row.
local MILLIS_FROM = 1e11
local timelines = {
  {set = set, from = MILLIS_FROM, unit = 1, score = function(ms) return ms end},
  {set = set, from = '-inf', unit = 1000, score = seconds},
}
if token == '' then
  timelines[3] = {set = key('blocked'), from = '-inf', unit = 1000, score = seconds, front = true}
  expect(queue, 'list')
  expect(key('blocked'), 'zset')
else
  expect(key('outbox'), 'list')
end
expect(set, 'zset')

local entries, bytes, ranks, for_back = {}, 0, {}, 0
for _, line in ipairs(timelines) do
  local due = call('ZCOUNT', line.set, line.from, line.score(now))
  local first = due > 0 and line.unit == 1 and call('ZCOUNT', line.set, '-inf', '(100000000000') or 0
  local taken = 0
  while taken < due and #entries < MAX_ENTRIES and bytes < MAX_BYTES do
    -- What is pushed to the front last runs first, so those are taken from the latest, batch after batch.
    local rank = format('%d', line.front and due - 1 - taken or first + taken)
    local entry = call('ZRANGE', line.set, rank, rank)[1]
    entries[#entries + 1], bytes, taken = entry, bytes + #entry, taken + 1
  end
  if line.front then first = due - taken else for_back = #entries end
  if taken > 0 then ranks[#ranks + 1] = {line.set, first, first + taken - 1} end
end

if #entries > 0 then
  local parked = {}
  ignore_maxmemory()
  if token == '' then
    bulk('LPUSH', queue, entries, 1, for_back)
    bulk('RPUSH', queue, entries, for_back + 1, #entries)
  else
    -- A repeat of this call may stage other entries, and a queue takes a token only once.
    local parts = {token .. '-' .. table.concat(call('TIME'), '-'), '\n'}
    for i, entry in ipairs(entries) do
      if oversized(entry) then entry, parked[#parked + 1] = shown(entry), entry end
      parts[2 * i + 1], parts[2 * i + 2] = format('%d\n', #entry), entry
    end
    call('RPUSH', key('outbox'), table.concat(parts))
  end
  for _, range in ipairs(ranks) do call('ZREMRANGEBYRANK', unpack(range)) end
  for _, entry in ipairs(parked) do park(entry) end
end

if #entries >= MAX_ENTRIES or bytes >= MAX_BYTES then return {now, #entries, now} end
local soonest = 0
for _, line in ipairs(timelines) do
  local score = call('ZRANGE', line.set, line.from, line.score(now + horizon), 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2]
  if score then
    local at = math.max(now, math.ceil(tonumber(score) * line.unit))
    if soonest == 0 or at < soonest then soonest = at end
  end
end
return {now, #entries, soonest}
