-- Fetches suspended jobs by their refs, until it has read a batch.
--
-- In:  refs, needles
-- Out: due (for each ref that it got through, the millisecond at which the job resumes at the latest, or 0)
--      The entries are those of the same refs, with '' for each that has left or cannot match.
-- include: keygroup, sieve
local entries, due, bytes = {}, {}, 0
for i, ref in ipairs(args.refs) do
  if bytes >= MAX_BYTES then break end
  local entry = call_on('hash', 'HGET', key('suspended'), ref) or ''
  entries[i], bytes = may_match(entry) and entry or '', bytes + #entry
  due[i] = entries[i] ~= '' and tonumber((call_on('zset', 'ZSCORE', key('suspended:timers'), ref))) or 0
end
return reply({due = due}, entries)
