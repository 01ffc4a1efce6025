-- Sets or deletes one schedule, once for each token and number.
--
-- The marker sent:TOKEN holds the token's highest number and that call's answer. It outlives
-- the deadline, so that a late copy of a call cannot undo one that came after it.
--
-- In:  token, number, deadline_ms, ttl_ms (the marker's), name, and unless it is to be
--      deleted: queue, overlap, timing, job ('' for none), most (how many schedules there may
--      be), first_ms (its first tick after from_ms), from_ms, channel
-- Out: now_us, late, answer: created, changed, unchanged, full, deleted or missing. If the
--      schedule has left a queue with no tick on its way there, a space and that queue follow.
-- include: schedules
local marker, name, now = key('sent:' .. args.token), args.name, now_ms()

local number, earlier = match(call_on('string', 'GET', marker) or '', '^(%d+) (.*)$')
if number and tonumber(number) >= args.number then return reply({now_us = now_us(), answer = earlier}) end
if now > args.deadline_ms then return reply({now_us = now_us(), late = true}) end

check_types()
local stored = call('HGET', records, name)
local old = parse_record(stored)

local function delete()
  ignore_maxmemory()
  call('ZREM', due, name)
  call('ZREM', names, name)
  call('HDEL', jobs, name)
  call('HDEL', records, name)
  if call('EXISTS', records) == 0 then call('DEL', clock) end
  return stored and 'deleted' or 'missing'
end

-- Also returns whether the schedule is now due before all others.
local function set()
  if not stored and call('HLEN', records) >= args.most then return 'full' end
  local record, due_ms = parse_record(stored), tonumber(call('ZSCORE', due, name))
  if not old or not due_ms or old.timing ~= args.timing then
    record = {since = now, through = now, furthest = 0, taken = 0, timing = args.timing}
    due_ms = now >= args.from_ms and args.first_ms or now
  elseif old.queue == args.queue and old.overlap == args.overlap and (call('HGET', jobs, name) or '') == args.job then
    return 'unchanged'
  elseif old.taken > 0 then
    due_ms = now -- The change may be what a tick that keeps failing needs.
  end
  local first = due_ms < (first_due() or math.huge)
  record.queue, record.overlap = args.queue, args.overlap
  change(name, record, due_ms)
  write_changes()
  call('ZADD', names, 0, name)
  if args.job == '' then call('HDEL', jobs, name) else call('HSET', jobs, name, args.job) end
  note_time()
  return stored and 'changed' or 'created', first
end

local answer, first = (args.timing and set or delete)()
if old and old.queue ~= args.queue and old.taken == 0 then answer = answer .. ' ' .. old.queue end
call('SET', marker, whole(args.number) .. ' ' .. answer, 'PX', args.ttl_ms)
if first then redis.pcall('PUBLISH', args.channel, '') end
return reply({now_us = now_us(), answer = answer})
