-- Brings the index of a scheduled set into line with what a reader has seen in the set.
--
-- In:  shared
--      stale (a list of {ref, score} that the index has, and the set had not)
--      missing (jobs that the set had, and the index had not. The entry of an oversized one is '')
--      trust (a check of the whole index has found nothing stale)
-- include: scheduled
check_scheduled()

local stale = {}
for _, job in ipairs(args.stale or {}) do
  if call('ZSCORE', index_times, job.ref) == job.score then stale[#stale + 1] = job.ref end
end
remove_from_index(stale)
if #stale > 0 then call('SET', index_doubt, 1) end
if args.trust then call('DEL', index_doubt) end

-- Of two entries with one ref, the index has the first. Every look-up then reads the other's surroundings.
local missing = {}
for _, job in ipairs(args.missing or {}) do
  job.score = job.entry == '' and job.score or call('ZSCORE', scheduled_set, job.entry)
  if job.score and not call('ZSCORE', index_times, job.ref) then missing[#missing + 1] = job end
end
add_to_index(missing)
drop_unused_index()
return reply()
