-- Settles an owner's finished jobs and claims new ones.
--
-- The call names the owner's previous call. If Redis agrees, the owner knows its
-- list exactly and can name entries by position. If not (a repeat, a late
-- arrival, a failover) nothing changes, and the owner has to run sync.
--
-- Returns {'fenced'}, {'stale'} or {'ok', now, jobs still waiting, claimed entries}.
local owner, previous, number = arg(), tonumber(arg()), tonumber(arg())
local want, ticket = tonumber(arg()), arg()
local list = key('processing:' .. owner)

local mark = call('HGET', key('state'), 'owner:' .. owner)
if not mark then return {'fenced'} end
local last, held = parse_mark(mark)
local length = call('LLEN', list)
if last ~= previous or length < held then return {'stale'} end
expect(queue, 'list')
ignore_maxmemory()

local function store_outcomes()
  local first, final = section()
  for i = first, final, 3 do
    call('SET', key(ARGV[i]), ARGV[i + 1], 'PX', ARGV[i + 2])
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

-- The stamp stores the job's ref before its handler starts. job.Read undoes it.
-- A large entry is wrapped whole, which spares Redis one copy of it.
local opening = '{"jobd":{"claim":"' .. ticket
local function stamp(entry, index)
  local a, b = byte(entry, 1, 2)
  if a == 123 and b == 34 and #entry < MAX_BYTES then return opening .. index .. '"},' .. sub(entry, 2) end
  return opening .. index .. '","entry":' .. entry .. '}}'
end

local function claim()
  local entries = tail(queue, 0, want, stamp)
  if #entries == 0 then return entries end
  call('LPUSH', list, unpack(entries))
  call('LTRIM', queue, 0, -#entries - 1)
  call('HINCRBY', key('state'), 'taken', #entries)
  held = held + #entries
  return entries
end

-- BLMOVE obeys no guard, so what it took goes back and is claimed like any entry.
for _ = held + 1, length do call('LMOVE', list, queue, 'LEFT', 'RIGHT') end

deliver('RPUSH')
store_outcomes()
remove_settled()
local claimed = claim()
set_mark(owner, number, held)
return {'ok', now_ms(), call('LLEN', queue), claimed}
