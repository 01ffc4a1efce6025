-- Messages for other queues gather in the list outbox:new, until seal.lua makes a batch of them.
-- include: keygroup, effects
define_effect('post', {
  check = function() expect(key('outbox:new'), 'list') end,
  apply = function(messages)
    if #messages > 0 then call('RPUSH', key('outbox:new'), table.concat(messages)) end
  end,
})
