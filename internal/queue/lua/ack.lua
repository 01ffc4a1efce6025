-- For each of some batches in turn, if it is the outbox's first: removes it, or moves it to the
-- end if it could not be delivered.
--
-- In:  batches, each with token, delivered, and markers (keys that prove the delivery, unless a failover has undone it)
-- Out: removed (their tokens), undone
-- include: keygroup
local outbox, removed, undone = key('outbox'), {}, false
local first
for _, batch in ipairs(args.batches) do
  first = first or call_on('list', 'LINDEX', outbox, '0') or ''
  if sub(first, 1, #batch.token + 1) == batch.token .. '\n' then
    ignore_maxmemory()
    local is_there = batch.delivered
    for _, marker in ipairs(batch.markers or {}) do is_there = is_there and call('EXISTS', marker) == 1 end
    if is_there then
      call('LTRIM', outbox, '1', '-1')
      removed[#removed + 1] = batch.token
    else
      call('LMOVE', outbox, outbox, 'LEFT', 'RIGHT')
    end
    first, undone = nil, undone or batch.delivered and not is_there
  end
end
return reply({removed = removed[1] and removed, undone = undone})
