-- Announces events: a type and its JSON data each, from events[first] to events[last].
-- It comes last in a script and cannot fail, so no ACL and no odd key can harm a job.
local function announce(source, now, events, first, last)
  if first > last then return end
  local stream, channel, at = key('events'), queue .. ':events', seconds(now)
  local history = call('HGET', key('state'), 'history') or '10000'
  local closing = ',"timestamp":' .. at .. ',"source":"' .. source .. '"}'
  local try, keep, tell = redis.pcall, history ~= '0', true
  for i = first, last, 2 do
    local kind, data = events[i], events[i + 1]
    keep = keep and type(try('XADD', stream, '*', 'type', kind, 'data', data, 'timestamp', at, 'source', source)) == 'string'
    tell = tell and type(try('PUBLISH', channel, '{"type":"' .. kind .. '","data":' .. data .. closing)) == 'number'
  end
  if keep then try('XTRIM', stream, 'MAXLEN', '~', history, 'LIMIT', 5000) end
end

-- Reads a section of records: a companion, a value and a lifetime each.
-- Returns the ones that a caller waits for, to give to wake_callers.
local function store_records()
  local first, last = section()
  local awaited = {}
  for i = first, last, 3 do
    call('SET', key(ARGV[i]), ARGV[i + 1], 'PX', ARGV[i + 2])
    if sub(ARGV[i], 1, 6) == 'reply:' then awaited[#awaited + 1] = ARGV[i] end
  end
  return awaited
end

local function wake_callers(awaited)
  for _, name in ipairs(awaited) do redis.pcall('PUBLISH', queue .. ':' .. name, '') end
end
