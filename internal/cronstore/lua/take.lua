-- Hands out a batch of the schedules that are due, and hides them from other instances for a moment.
--
-- Taking fixes which ticks are meant and which queue they go to. If the instance dies before
-- finish.lua, the next one is given the same, and that queue knows whether it has had them.
--
-- In:  count, hide_ms, max_hide_ms, step_ms (the least that is a step of the clock)
-- Out: now_us, rewound_ms (how far the clock has stepped back, in the call that notices),
--      rewinding (further calls have to deal with that step). The entries are the name, the
--      record and the job of each schedule.
-- include: schedules
local now, out, entries = now_ms(), {now_us = now_us()}, {}

-- After a step back no tick would count until the clock had caught up. So every record is
-- looked at, a page in each call, and those from the future go on from the present.
local function rewind(from)
  local page = call('ZRANGE', names, from, '+', 'BYLEX', 'LIMIT', 0, args.count)
  for i, text in ipairs(#page > 0 and call('HMGET', records, unpack(page)) or {}) do
    local r = parse_record(text)
    if r and max(r.through, r.taken) - now > args.step_ms then
      r.since, r.furthest, r.through, r.taken = min(r.since, now), max(r.through, r.taken), 0, 0
      change(page[i], r, 0)
    elseif r and r.taken > 0 then
      change(page[i], r, 0)
    end
  end
  write_changes()
  out.rewinding = #page == args.count
  if out.rewinding then call('HSET', clock, 'from', '(' .. page[#page]) else call('HDEL', clock, 'from') end
end

-- Half of a full batch is the schedules that fell due last, so that one which ticks every
-- second does not lose its ticks behind thousands that fell due together.
local function choose()
  local oldest = call('ZRANGE', due, '-inf', whole(now), 'BYSCORE', 'LIMIT', 0, args.count)
  if #oldest < args.count then return oldest end
  local chosen = {}
  for i, name in ipairs(call('ZRANGE', due, whole(now), '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, floor(args.count / 2))) do
    chosen[2 * i - 1], chosen[2 * i] = oldest[i], name
  end
  return chosen
end

local function take(chosen)
  local bytes = 0
  for i, text in ipairs(call('HMGET', records, unpack(chosen))) do
    local name, r, n = chosen[i], parse_record(text), #entries
    if r then
      if r.taken == 0 then r.taken, r.taken_queue = now, r.queue end
      -- A tick that keeps failing is tried less and less often.
      local hide = min(max(args.hide_ms, floor((now - r.taken) / 2)), args.max_hide_ms)
      entries[n + 1], entries[n + 2], entries[n + 3] = name, change(name, r, now + hide), call('HGET', jobs, name) or ''
      bytes = bytes + #entries[n + 3]
      if bytes >= MAX_BYTES then break end
    else
      call('ZREM', due, name)
    end
  end
  write_changes()
  note_time()
end

check_types()
ignore_maxmemory()
local latest, from = unpack(call('HMGET', clock, 'latest', 'from'))
local ahead = (tonumber(latest) or 0) - now
if ahead > args.step_ms then
  out.rewound_ms, from = ahead, '-'
  call('HSET', clock, 'latest', whole(now))
end
if from then
  rewind(from)
else
  local chosen = choose()
  if #chosen > 0 then take(chosen) end
end
return reply(out, entries)
