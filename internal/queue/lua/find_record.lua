-- Finds what is kept of a job.
--
-- In:  name (the digest of a ref or an id), ref (if it may be a ref)
--      cron (the entry that it may be a run of), start (how the record of a run with that id begins)
-- Out: The first entry is the batch of records that may have the job's, or ''. The second is the record of a cron entry's run.
-- include: transcripts, kept_records
local found, number = {''}, tonumber(call_on('hash', 'HGET', record_names, args.name))
local newest = number and record_batch(-1)
if newest and number < newest.after[4] then found[1] = call('LINDEX', kept_records, whole(number - newest.after[4])) or '' end

local refs = args.cron and call_on('list', 'LRANGE', runs_of_cron(args.cron), 0, -1) or {args.ref}
for _, ref in ipairs(refs) do
  local record = call_on('hash', 'HGET', transcript_of(ref), 'record')
  if record and (ref == args.ref or sub(record, 1, #args.start) == args.start) then
    found[2] = record .. read_transcript(ref)
    break
  end
end
return reply(nil, found)
