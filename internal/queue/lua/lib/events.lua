-- Events and records: how others learn what happened to a job.
-- include: lists, effects

-- Announces events, each with a type and its JSON data, in the name of args.source. One may have
-- `more`, the data of further events of its type.
-- It cannot fail, so no ACL and no odd key can harm a job.
local function announce(events)
  local stream, channel, at, source = key('events'), queue .. ':events', seconds(now_ms()), args.source
  local try = redis.pcall
  local history = try('HGET', key('state'), 'history')
  if type(history) ~= 'string' then history = '10000' end
  local closing = ',"timestamp":' .. at .. ',"source":"' .. source .. '"}'
  -- Once a message has reached nobody, the others are not sent. Cluster counts only this node's listeners.
  local keep, tell, least_listeners = history ~= '0', true, byte(companion_prefix) == 123 and 0 or 1
  -- args.quiet says that the other nodes had no listener a moment ago. Each would be sent even a message that reaches nobody.
  if args.quiet then tell = try('PUBSUB', 'NUMSUB', channel)[2] ~= 0 or try('PUBSUB', 'NUMPAT') ~= 0 end
  for _, event in ipairs(events) do
    local kind, more, opening = event.type, event.more or {}, '{"type":"' .. event.type .. '","data":'
    for i = 0, #more do
      local data = more[i] or event.data
      keep = keep and type(try('XADD', stream, '*', 'type', kind, 'data', data, 'timestamp', at, 'source', source)) == 'string'
      tell = tell and (tonumber(try('PUBLISH', channel, opening .. data .. closing)) or -1) >= least_listeners
    end
  end
  if keep then try('XTRIM', stream, 'MAXLEN', '~', history, 'LIMIT', 5000) end
end

define_effect('announce', {notify = announce})

define_effect('store_record', {
  apply = function(records)
    for _, record in ipairs(records) do
      local ttl = record.within and min(record.ttl, call('PTTL', key(record.within))) or record.ttl
      if ttl > 0 then call('SET', key(record.name), record.value, 'PX', whole(ttl)) end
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
