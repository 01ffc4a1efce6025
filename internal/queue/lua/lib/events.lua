-- Events and records: how others learn what happened to a job.
-- include: lists, effects

-- Announces events, each with a type and its JSON data, in the name of args.source. One may have
-- `more`, the data of further events of its type.
-- A script that has read the state's field "history" puts it in args.history.
-- It cannot fail, so no ACL and no odd key can harm a job.
local function announce(events)
  local at, history = seconds(now_ms()), args.history
  if history == nil then history = redis.pcall('HGET', key('state'), 'history') end

  local function add_to_stream()
    local stream, source = key('events'), args.source
    for _, event in ipairs(events) do
      local kind, more = event.type, event.more or {}
      for i = 0, #more do
        call('XADD', stream, '*', 'type', kind, 'data', more[i] or event.data, 'timestamp', at, 'source', source)
      end
    end
    call('XTRIM', stream, 'MAXLEN', '~', type(history) == 'string' and history or '10000', 'LIMIT', '5000')
  end

  -- Once a message has reached nobody, the others are not sent. Cluster counts only this node's listeners.
  local function publish()
    local channel = queue .. ':events'
    -- args.quiet says that the other nodes had no listener a moment ago. Each would be sent even a message that reaches nobody.
    if args.quiet and redis.pcall('PUBSUB', 'NUMSUB', channel)[2] == 0 and redis.pcall('PUBSUB', 'NUMPAT') == 0 then return end
    local closing = ',"timestamp":' .. at .. ',"source":"' .. args.source .. '"}'
    local least_listeners = byte(companion_prefix) == 123 and 0 or 1
    for _, event in ipairs(events) do
      local more = event.more or {}
      for i = 0, #more do
        local message = '{"type":"' .. event.type .. '","data":' .. (more[i] or event.data) .. closing
        if call('PUBLISH', channel, message) < least_listeners then return end
      end
    end
  end

  if history ~= '0' then pcall(add_to_stream) end
  pcall(publish)
end

define_effect('announce', {notify = announce})

define_effect('store_record', {
  apply = function(records)
    for _, record in ipairs(records) do
      local ttl = record.within and min(record.ttl, call('PTTL', key(record.within))) or record.ttl
      if ttl > 0 then call('SET', key(record.name), long(record.value), 'PX', whole(ttl)) end
    end
  end,
  notify = function(records)
    for _, record in ipairs(records) do
      if record.awaited then redis.pcall('PUBLISH', queue .. ':' .. record.name, '') end
    end
  end,
})

define_effect('drop_record', {
  apply = function(records)
    for _, record in ipairs(records) do call('DEL', key(record.name)) end
  end,
})
