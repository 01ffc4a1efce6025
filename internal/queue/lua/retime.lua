-- Replaces scheduled entries that are still there.
--
-- In:  changes (a list of {old, old_ref, new}: an entry, its name in the index, and the job for add_scheduled that takes its place)
-- Out: changed
-- include: scheduled
local changed = 0
check_scheduled()
ignore_maxmemory()
for _, change in ipairs(args.changes) do
  if call('ZSCORE', scheduled_set, change.old) then
    remove_from_index({change.old_ref})
    if add_scheduled({change.new}) ~= change.old then call('ZREM', scheduled_set, change.old) end
    changed = changed + 1
  end
end
return reply({changed = changed})
