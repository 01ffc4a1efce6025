-- Settles an owner's finished jobs and claims new ones.
--
-- The call names the owner's previous call. If Redis agrees, the owner knows its
-- list exactly and can name entries by position. If not (a repeat, a late
-- arrival, a failover) nothing changes, and the owner has to run sync.
--
-- Returns {'fenced'}, {'stale'} or {'ok', now, jobs still waiting, claimed entries,
-- what stopped the claim ('paused', 'full' or ''), the lanes' next turn or 0}.
local owner, previous, number = arg(), tonumber(arg()), tonumber(arg())
local want, ticket, max_running, rules = tonumber(arg()), arg(), tonumber(arg()), arg()
local list, rule_for = key('processing:' .. owner), read_rules(rules)

local mark, paused, in_lanes = unpack(call('HMGET', key('state'), 'owner:' .. owner, 'paused', 'held'))
if not mark then return {'fenced'} end
local last, held = parse_mark(mark)
local length = call('LLEN', list)
if last ~= previous or length < held then return {'stale'} end
expect(queue, 'list')
ignore_maxmemory()

-- A cache key that no longer names this claim was dropped meanwhile, and stays so.
local function store_cached()
  local first, final = section()
  for i = first, final, 4 do
    local cache, claim, result, ttl = key(ARGV[i]), unpack(ARGV, i + 1, i + 3)
    if call('GET', cache) == claim then
      if result == '' then call('DEL', cache) else call('SET', cache, result, 'PX', ttl) end
    end
  end
end

-- Jobs mostly finish in order, so the oldest go by one trim.
local function remove_settled()
  local oldest = tonumber(arg())
  local first, final = section()
  for i = first, final do call('LSET', list, ARGV[i], GONE) end
  if oldest > 0 then call('LTRIM', list, 0, -oldest - 1) end
  if first <= final then call('LREM', list, first - final - 1, GONE) end
  held = held - oldest - (final - first + 1)
end

-- A slot is an entry in the list of an owner that is not fenced, so it ends with the lease.
local function free_in_fleet()
  local state, free = call('HGETALL', key('state')), max_running - held
  for i = 1, #state, 2 do
    if sub(state[i], 1, 6) == 'owner:' and sub(state[i], 7) ~= owner then
      free = free - select(2, parse_mark(state[i + 1]))
    end
  end
  return free
end

-- The stamp stores the job's ref before its handler starts. job.Read undoes it.
-- A large entry is wrapped whole, which spares Redis one copy of it.
local opening = '{"jobd":{"claim":"' .. ticket
local function stamp(entry, index)
  local a, b = byte(entry, 1, 2)
  if a == 123 and b == 34 and #entry < MAX_BYTES then return opening .. index .. '"},' .. sub(entry, 2) end
  return opening .. index .. '","entry":' .. entry .. '}}'
end

local function claim_from_queue()
  local entries = tail(queue, 0, want, stamp)
  if #entries == 0 then return entries end
  call('LPUSH', list, unpack(entries))
  call('LTRIM', queue, 0, -#entries - 1)
  call('HINCRBY', key('state'), 'taken', #entries)
  return entries
end

-- BLMOVE obeys no guard, so what it took goes back and is claimed like any entry.
for _ = held + 1, length do call('LMOVE', list, queue, 'LEFT', 'RIGHT') end

local next_stages = arg()
if next_stages ~= '' then expect(key('outbox'), 'list') end
deliver('RPUSH')
if next_stages ~= '' then call('RPUSH', key('outbox'), next_stages) end
local first_blocked, last_blocked = section()
bulk('ZADD', key('blocked'), ARGV, first_blocked, last_blocked)
local refilled = leave_lanes(owner, rule_for)
local awaited = store_records()
store_cached()
release_unique()
remove_settled()

local stopped = paused and 'paused' or ''
if max_running > 0 and want > 0 and not paused then
  want = math.min(want, free_in_fleet())
  if want <= 0 then stopped = 'full' end
end

-- Lanes that are left from limits that have since been removed are emptied first.
local claimed, lanes = {}, rules ~= '' or refilled or (in_lanes or '0') ~= '0'
if stopped == '' and want > 0 then
  if lanes then claimed = claim_from_lanes(owner, list, want, rule_for, ticket, stamp) end
  if #claimed == 0 and rules == '' then claimed = claim_from_queue() end
end
set_mark(owner, number, held + #claimed)
local now = now_ms()
announce(owner, now, ARGV, section())
wake_callers(awaited)
return {'ok', now, call('LLEN', queue), claimed, stopped, lanes and next_turn() or 0}
