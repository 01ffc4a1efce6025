-- Takes chosen entries off a list or a sorted set on an operator's word. That is the
-- queue, a companion, or KEYS[3] if it is given.
--
-- The first section has the companions that the call may write, each with its type.
-- Each entry then comes with its place when it was read, its bytes or its stand-in, where it
-- goes ('', 'front', 'back', 'scheduled' or 'same'), new bytes or '', a score, and the
-- sections of records, unique values and events that apply if it is still there.
-- With a field of the tally, the entries are counted there for tally.lua to announce.
--
-- Returns how many entries it got through before searching for moved ones had
-- cost too much, and then the numbers of those that were taken.
local name, sorted, source, count = arg(), arg() == '1', arg(), tonumber(arg())
local tally_field, tally_ttl = arg(), arg()
local shelf = KEYS[3] or name == '' and queue or key(name)
local shift, searches = 0, 0

expect(shelf, sorted and 'zset' or 'list')
local first_key, last_key = section()
for i = first_key, last_key, 2 do expect(ARGV[i] == '' and queue or key(ARGV[i]), ARGV[i + 1]) end

-- Returns an entry's index in a list or its score in a sorted set, and its bytes.
-- A list's entries move toward the right as others leave, and a little to the left as jobs are put back.
local function locate(position, entry)
  if is_stand_in(entry) then
    local place, original = find_original(shelf, sorted, position - shift, entry)
    if place then return -place - 1, original end
  end
  if sorted then return call('ZSCORE', shelf, entry), entry end
  local index = -position - 1 + shift
  if index < 0 and call('LINDEX', shelf, index) == entry then return index, entry end
  searches = searches + position + MAX_ENTRIES
  local found = call('LPOS', shelf, entry, 'RANK', -1, 'MAXLEN', position + MAX_ENTRIES)
  if not found then return nil end
  index = found - call('LLEN', shelf)
  shift = index + position + 1
  return index, entry
end

ignore_maxmemory()
local taken, events, awaited, failure = {}, {}, {}, nil
for n = 1, count do
  if searches > 5e6 then
    count = n - 1
    break
  end
  local index, entry = locate(tonumber(arg()), arg())
  local to, replacement, score = arg(), arg(), arg()
  if not index then
    section() section() section()
  else
    local moved = replacement ~= '' and replacement or entry
    -- A sorted set would merge the entry with its twin.
    if to == 'scheduled' and redis.pcall('ZSCORE', key('scheduled'), moved) then to = 'back' end
    local written = to == '' or to == 'front' and redis.pcall('RPUSH', queue, moved) or to == 'back' and redis.pcall('LPUSH', queue, moved)
      or redis.pcall('ZADD', to == 'same' and shelf or key('scheduled'), score, moved)
    if type(written) == 'table' then -- an ACL has refused it: stop, but leave no marked element behind
      failure = written
      break
    end
    if not sorted then
      call('LSET', shelf, index, GONE)
    elseif to ~= 'same' or moved ~= entry then
      call('ZREM', shelf, entry)
    end
    taken[#taken + 1] = n
    for _, reply in ipairs(store_records()) do awaited[#awaited + 1] = reply end
    release_unique()
    local first, last = section()
    for i = first, last do events[#events + 1] = ARGV[i] end
  end
end

if #taken > 0 and not sorted then
  call('LREM', shelf, -#taken, GONE)
  if name == '' then call('HINCRBY', key('state'), 'taken', #taken) end
  if sub(name, 1, 5) == 'held:' then
    call('HINCRBY', key('state'), 'held', -#taken)
    if call('EXISTS', shelf) == 0 then call('ZREM', key('turns'), sub(name, 6)) end
  end
end
if #taken > 0 and tally_field ~= '' then
  call('HINCRBY', key('tally'), tally_field, #taken)
  call('PEXPIRE', key('tally'), tally_ttl)
end
announce(source, now_ms(), events, 1, #events)
wake_callers(awaited)
return failure or {count, unpack(taken)}
