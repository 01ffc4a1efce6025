-- Every script starts with this file.
--
-- Redis does not roll a failed script back. So a script checks the type of each key
-- before its first write, and writes a job's destination before it removes the job from
-- its source. It never decodes a job, because cjson would change it.
local call, byte, find, format, match, sub = redis.call, string.byte, string.find, string.format, string.match, string.sub
local floor, max, min = math.floor, math.max, math.min

local args = cmsgpack.unpack(ARGV[1]) or {}

-- The string that a script.Long stands for.
local function long(value)
  return ARGV[value] or value
end

-- A script handles at most this much, and at least one entry.
local MAX_ENTRIES, MAX_BYTES = 1000, 1048576

-- Every script ends with this: a table of named results, and maybe a list of entries.
local function reply(fields, entries)
  return {cmsgpack.pack(fields or {}), entries or {}}
end

-- Redis's time in microseconds. It is read once, so the whole script sees one instant.
local instant
local function now_us()
  if not instant then
    local time = call('TIME')
    instant = time[1] * 1e6 + time[2]
  end
  return instant
end

local function now_ms()
  return floor(now_us() / 1000)
end

-- Lua's own conversion to text keeps only 14 digits, which is too few for a time.
local function whole(n)
  return format('%d', n)
end

local function seconds(ms)
  return format('%.3f', ms / 1000)
end

-- Runs a command that takes any number of values, in chunks that unpack can handle.
local function bulk(command, target, values)
  for i = 1, #values, MAX_ENTRIES do
    call(command, target, unpack(values, i, min(i + MAX_ENTRIES - 1, #values)))
  end
end

-- Fails the script if a key exists and holds another type.
local function expect(target, kind)
  local found = call('TYPE', target).ok
  if found ~= kind and found ~= 'none' then
    error('WRONGTYPE ' .. target .. ' is a ' .. found .. ' where jobd needs a ' .. kind .. ': rename or delete it', 0)
  end
end

-- Runs a command on a key of the given type. If the key holds another type, the error
-- names it, which Redis's own does not. This costs nothing while all is well.
local function call_on(kind, command, target, ...)
  local result = redis.pcall(command, target, ...)
  if type(result) ~= 'table' or not result.err then return result end
  expect(target, kind)
  error(result.err, 0)
end
