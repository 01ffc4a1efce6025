-- Drops the records and transcripts whose time is over, or for which there is no room.
--
-- In:  keeping (the limits that trim takes), forget_cron (an entry whose last runs are to go)
-- Out: more (it has stopped early), large (there is enough to give way to a Redis that is short of memory),
--      next_ms (how soon the next ends)
-- include: trim
ignore_maxmemory()
if args.forget_cron then
  trim_cron_runs(args.forget_cron, 0)
  return reply()
end

local ended = call('ZRANGE', transcript_ends, 0, MAX_ENTRIES - 1, 'WITHSCORES')
local next_ms, more = nil, #ended == 2 * MAX_ENTRIES
for i = 1, #ended, 2 do
  local left = ended[i + 1] - now_ms()
  if left > 0 then
    next_ms, more = left, false
    break
  end
  drop_transcript(ended[i])
end

local keep_ms = args.keeping.for_ms
local bytes, stopped, oldest = trim(args.keeping)
if oldest and keep_ms then
  next_ms = min(next_ms or math.huge, oldest.at_ms + keep_ms - now_ms())
  expire_records_in(max(1, record_batch(-1).at_ms + keep_ms - now_ms())) -- The setting may have changed.
end
return reply({more = more or stopped, large = bytes > LEAST_BYTES, next_ms = next_ms})
