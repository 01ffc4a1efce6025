-- Replaces scheduled entries that are still there.
--
-- In:  changes (a list of {old, new, score})
-- Out: changed
-- include: keygroup
local set, changed = key('scheduled'), 0
expect(set, 'zset')
ignore_maxmemory()
for _, change in ipairs(args.changes) do
  if call('ZSCORE', set, change.old) then
    call('ZADD', set, change.score, change.new)
    call('ZREM', set, change.old)
    changed = changed + 1
  end
end
return reply({changed = changed})
