-- Removes the state of a queue that has no jobs and no owners. Returns 1 if it did.
if call('EXISTS', queue, key('scheduled'), key('dead'), key('outbox'), key('blocked'), key('turns')) > 0 then return 0 end
for _, field in ipairs(call('HKEYS', key('state'))) do
  if field ~= 'taken' and field ~= 'held' and field ~= 'history' then return 0 end
end
call('DEL', key('state'))
return 1
