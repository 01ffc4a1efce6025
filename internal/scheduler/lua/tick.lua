-- Keeps a cron entry's record, and enqueues each of its ticks once.
--
-- The record is three times in milliseconds and a text: since when the entry has had its
-- timing, up to when its ticks are dealt with, the last tick that made a job (or 0), and
-- the timing.
--
-- A call without a tick announces the entry: a new or changed one starts from now. A tick
-- counts whatever the stored timing is, so that instances whose files differ during a deploy
-- do not keep resetting each other.
--
-- In:  record (its name), timing, ttl_ms, step_ms (the least that is a step of the clock),
--      source, tick_ms, item (the tick's job)
-- Out: now_us, through_ms, enqueued, skipped, rewound_ms (how far the record was in the future)
-- include: enqueue
local record, tick, now = key(args.record), args.tick_ms, now_ms()
local since, through, last, stored = match(call_on('string', 'GET', record) or '', '^(%d+) (%d+) (%d+) (.*)$')
since, through, last = tonumber(since), tonumber(through) or 0, tonumber(last) or 0

local out, events = {now_us = now_us(), through_ms = through}, nil
if not tick then
  if through - now > args.step_ms then
    -- Redis's clock has stepped back. No tick would count until it had caught up.
    out.rewound_ms, since, through, last = through - now, min(since, now), now, last <= now and last or 0
  end
  if stored ~= args.timing then since, through = now, now end
  ignore_maxmemory()
elseif tick <= through or tick > now then
  return reply(out)
else
  check_enqueue({args.item})
  ignore_maxmemory()
  local duplicate_of
  events, duplicate_of = enqueue({args.item})
  out.enqueued, out.skipped = not duplicate_of[1], duplicate_of[1] ~= nil
  since, through, last = since or tick - 1, tick, out.enqueued and tick or last
end
call('SET', record, format('%d %d %d %s', since, through, last, args.timing), 'PX', args.ttl_ms)
if out.skipped then announce(events) end
out.through_ms = through
return reply(out)
