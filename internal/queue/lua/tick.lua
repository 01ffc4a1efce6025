-- Keeps a cron entry's record, and enqueues each of its ticks once.
--
-- The record is three times in milliseconds and a text: since when the entry has
-- had its timing, up to when its ticks are dealt with, the last tick that made a
-- job (or 0), and the timing.
--
-- Tick 0 announces the entry: a new or changed one starts from now. A real tick
-- counts whatever the stored timing is, so that instances whose files differ
-- during a deploy do not keep resetting each other.
--
-- Returns {what happened, now, up to when the ticks are dealt with}.
local record, timing, ttl, tick = key(arg()), arg(), arg(), tonumber(arg())
local now = now_ms()
local since, through, last, stored = string.match(call('GET', record) or '', '^(%d+) (%d+) (%d+) (.*)$')
since, through, last = tonumber(since), tonumber(through) or 0, tonumber(last) or 0

local outcome = 'none'
if tick == 0 then
  if stored ~= timing then since, through = now, now end
  ignore_maxmemory()
elseif tick <= through or tick > now then
  return {outcome, now, through}
else
  local value, ref, window, unique_ttl, score, entry = arg(), arg(), tonumber(arg()), arg(), arg(), arg()
  if score == '' then expect(queue, 'list') else expect(key('scheduled'), 'zset') end
  ignore_maxmemory()
  since, through = since or tick - 1, tick
  if value ~= '' and accept_unique(value, ref, window, unique_ttl, now) then
    outcome = 'skipped'
    announce(arg(), now, {'duplicate', arg()}, 1, 2)
  else
    if score == '' then call('LPUSH', queue, entry) else call('ZADD', key('scheduled'), score, entry) end
    outcome, last = 'enqueued', tick
  end
end
call('SET', record, format('%d %d %d %s', since, through, last, timing), 'PX', ttl)
return {outcome, now, through}
