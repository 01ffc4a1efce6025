-- Adds a batch of jobs to a queue, once for each token and number.
--
-- The marker sent:TOKEN holds the token's highest number and that push's answer. It
-- outlives the deadline, so a repeat finds either the marker or that it is too late.
-- A full Redis refuses new jobs, but not those that are only moving (forced).
--
-- In:  token, number, deadline_ms, ttl_ms (the marker's), forced, source, items
--      effects, by kind, which are the ends of members of the queue's families
--      Without items, the rest of ARGV has entries that only go to the queue's back.
-- Out: late, now_ms, duplicate_of (the ref that each item duplicates, joined by commas,
--      or '' if none was dropped)
-- include: keygroup
local marker, items = key('sent:' .. args.token), args.items or {}

local sent = call_on('string', 'GET', marker)
if sent then
  -- An outbox sends its batch again for as long as any other queue refuses it.
  if args.forced and call('PTTL', marker) > args.ttl_ms / 2 then call('PEXPIRE', marker, args.ttl_ms) end
  local number, answer = match(sent, '^(%d+) (.*)$') -- Earlier releases wrote no number.
  if not number or tonumber(number) >= args.number then return reply({now_ms = now_ms(), duplicate_of = answer}) end
end
if now_ms() > args.deadline_ms then return reply({now_ms = now_ms(), late = true}) end

local function remember(answer)
  call('SET', marker, whole(args.number) .. ' ' .. answer, 'PX', args.ttl_ms)
  return reply({now_ms = now_ms(), duplicate_of = answer})
end

local function push_plain_entries()
  for i = 2, #ARGV, MAX_ENTRIES do call('LPUSH', KEYS[1], unpack(ARGV, i, min(i + MAX_ENTRIES - 1, #ARGV))) end
end

if not args.items and not args.effects then
  expect(KEYS[1], 'list')
  if args.forced then ignore_maxmemory() end
  push_plain_entries()
  return remember('')
end

-- include: enqueue
if args.effects then
  -- include: ends
  run_effects('check')
end
check_enqueue(items)
if args.forced then ignore_maxmemory() end
if not args.items then push_plain_entries() end
local events, duplicate_of = enqueue(items)
run_effects('apply')

local answer = ''
if next(duplicate_of) then
  for i = 1, #items do duplicate_of[i] = duplicate_of[i] or '' end
  answer = table.concat(duplicate_of, ',')
end
local result = remember(answer)
if #events > 0 then announce(events) end
return result
