-- Keeps the records of a queue's cron entries, and enqueues each of their ticks once.
--
-- A record is three times in milliseconds and a text: since when the entry has had its
-- timing, up to when its ticks are dealt with, the last tick that made a job (or 0), and
-- the timing.
--
-- An offer without a tick announces the entry: a new or changed one starts from now. A tick
-- counts whatever the stored timing is, so that instances whose files differ during a deploy
-- do not keep resetting each other.
--
-- In:  step_ms (the least that is a step of the clock), source, offers. Each offer is for
--      another entry, and has: record (its name), timing, ttl_ms, tick_ms, item (the tick's job),
--      and taken_ms if it is for a stored schedule, which another node's clock may have found due
-- Out: now_us, results. Each has: through_ms, enqueued, skipped, rewound_ms (how far the record
--      was in the future)
-- include: enqueue
local results, changed, items = {}, {}, {}

for i, offer in ipairs(args.offers) do
  local record, tick, now = key(offer.record), offer.tick_ms, max(now_ms(), offer.taken_ms or 0)
  local since, through, last, stored = match(call_on('string', 'GET', record) or '', '^(%d+) (%d+) (%d+) (.*)$')
  since, through, last = tonumber(since), tonumber(through) or 0, tonumber(last) or 0

  local result, position = {}, nil
  if through - now > args.step_ms and (offer.taken_ms or not tick) then
    -- Redis's clock has stepped back. No tick would count until it had caught up.
    result.rewound_ms, since, through, last = through - now, min(since, now), now, last <= now and last or 0
  end
  if not tick then
    if stored ~= offer.timing then since, through = now, now end
  elseif tick > through and tick <= now then
    position = #items + 1
    items[position], since, through = offer.item, since or tick - 1, tick
  end
  if position or result.rewound_ms or not tick then
    changed[#changed + 1] = {record = record, offer = offer, result = result, position = position, since = since, last = last}
  end
  results[i], result.through_ms = result, through
end

if #items > 0 then check_enqueue(items) end
if #changed > 0 then ignore_maxmemory() end
local events, duplicate_of = {}, {}
if #items > 0 then events, duplicate_of = enqueue(items) end
for _, c in ipairs(changed) do
  local result = c.result
  if c.position then result.enqueued, result.skipped = not duplicate_of[c.position], duplicate_of[c.position] and true end
  local last = result.enqueued and result.through_ms or c.last
  call('SET', c.record, format('%d %d %d %s', c.since, result.through_ms, last, c.offer.timing), 'PX', c.offer.ttl_ms)
end
if #events > 0 then announce(events) end
return reply({now_us = now_us(), results = results})
