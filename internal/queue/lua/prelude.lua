-- Every script starts with this file.
--
-- Redis does not roll a failed script back, so scripts write a job's destination
-- before they remove it from its source. They never decode a job: cjson would
-- change it.
--
-- KEYS[1] is the queue. KEYS[2] is a companion key that never exists. It gives
-- the spelling of the other companions, and it makes Cluster answer TRYAGAIN
-- while the slot migrates, before the script has written anything.
local queue, nothing = KEYS[1], KEYS[2]
local base = nothing and string.sub(nothing, 1, -1 - #'nothing')
local call, byte, format, sub = redis.call, string.byte, string.format, string.sub

-- A script handles at most this much, and at least one entry.
local MAX_ENTRIES, MAX_BYTES = 1000, 1048576

-- Marks a list element that the same script goes on to remove.
local GONE = '\0jobd:gone'

local function key(name)
  return base .. name
end

-- A full Redis refuses a script only if its first write needs memory.
local function ignore_maxmemory()
  call('DEL', nothing)
end

local function now_ms()
  local t = call('TIME')
  return t[1] * 1000 + math.floor(t[2] / 1000)
end

-- Lua's own conversion would round a time to 14 digits.
local function seconds(ms)
  return format('%.3f', ms / 1000)
end

local read = 0

local function arg()
  read = read + 1
  return ARGV[read]
end

-- A section is a count followed by that many arguments. Returns their range in ARGV.
local function section()
  local first = read + 2
  read = read + 1 + ARGV[read + 1]
  return first, read
end

-- Runs a variadic command in chunks that unpack can take.
local function bulk(command, target, values, first, last)
  for i = first, last, MAX_ENTRIES do
    call(command, target, unpack(values, i, math.min(i + MAX_ENTRIES - 1, last)))
  end
end

-- Whether an entry is so large that it cannot be a job, and must not be sent to jobd.
-- A job has 16 MiB and room for bookkeeping. The dead list's wrapper of one may be base64.
local function oversized(entry)
  return #entry > 17 * 1048576 and (#entry > 23 * 1048576 or sub(entry, 1, 5) ~= '{"raw')
end

-- Reads up to count entries from the right of a list, after skipping some. It
-- goes one by one because an entry's size is unknown until it has been read.
-- rewrite, if given, is applied to each entry and its index.
local function tail(list, skip, count, rewrite)
  local entries, bytes = {}, 0
  for i = 1, math.min(count, MAX_ENTRIES) do
    local index = format('%d', -skip - i)
    local entry = call('LINDEX', list, index)
    if not entry then break end
    entries[i], bytes = rewrite and rewrite(entry, index) or entry, bytes + #entry
    if bytes >= MAX_BYTES then break end
  end
  return entries
end

-- Fails the script if a key that it is about to write holds another type.
local function expect(target, kind)
  local found = call('TYPE', target).ok
  if found ~= kind and found ~= 'none' then
    error({err = 'WRONGTYPE ' .. target .. ' is a ' .. found .. ' where jobd needs a ' .. kind .. ': rename or delete it'})
  end
end

-- Writes the next three sections: entries for the queue, score and entry pairs
-- for the scheduled set, and entries for the dead list.
local function deliver(push)
  local waiting, last_waiting = section()
  local scheduled, last_scheduled = section()
  local dead, last_dead = section()
  if scheduled <= last_scheduled then expect(key('scheduled'), 'zset') end
  if dead <= last_dead then expect(key('dead'), 'list') end
  bulk(push, queue, ARGV, waiting, last_waiting)
  bulk('ZADD', key('scheduled'), ARGV, scheduled, last_scheduled)
  bulk('LPUSH', key('dead'), ARGV, dead, last_dead)
end

-- An owner's mark in the state hash is the number of its last call and how many
-- entries that call left in its list. Without a mark the owner is fenced.
local function parse_mark(mark)
  local number, held = string.match(mark, '^(%d+) (%d+)$')
  return tonumber(number), tonumber(held)
end

local function set_mark(owner, number, held)
  call('HSET', key('state'), 'owner:' .. owner, format('%d %d', number, held))
end
