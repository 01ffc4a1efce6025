-- Messages for other queues gather in the list outbox:new, until seal.lua makes a batch of them.
-- include: keygroup, effects
define_effect('post', {
  check = function() expect(key('outbox:new'), 'list') end,
  apply = function(messages)
    for i, message in ipairs(messages) do messages[i] = long(message) end
    if #messages > 0 then call('RPUSH', key('outbox:new'), messages[2] and table.concat(messages) or messages[1]) end
  end,
})

-- All the stages that one call forwards come as one batch.
define_effect('forward', {
  check = function() expect(key('outbox'), 'list') end,
  apply = function(forwarded)
    for _, stages in ipairs(forwarded) do call('RPUSH', key('outbox'), long(stages.batch)) end
  end,
})
