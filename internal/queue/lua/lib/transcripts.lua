-- A job's transcript is a hash with its runs and its log, in the forms of package transcript:
--
--   run_count, runs    how many runs it has had, and the latest of them
--   lines              how many lines it has logged
--   first, next        the numbers of its oldest part of the log, and of the one to come. Each part is a field of that name
--   log_bytes          the size of those parts
--   ticket, through    the run that wrote last, and how many of its lines that covered
--   cron, record       for one of a cron entry's last runs: the entry's name, and the job's record without its transcript
--   ended              set once such a job is gone: until when its own keep wants the transcript
--
-- The queue lists its transcripts by their last write, and counts their sizes.
-- include: keygroup
local transcripts, transcript_sizes, transcript_ends = key('transcripts'), key('transcripts:sizes'), key('transcripts:ends')
local MAX_RUNS, TRANSCRIPT_TTL = 16384, whole(400 * 86400 * 1000)
-- What Redis needs beside the bytes themselves, for a transcript and for a part of its log.
local TRANSCRIPT_OVERHEAD, PART_OVERHEAD = 900, 64

local function transcript_of(ref)
  return key('transcript:' .. ref)
end

local function runs_of_cron(name)
  return key('cron-runs:' .. name)
end

-- The sum of the sizes is under the empty name, which no ref is.
local function transcript_bytes()
  return tonumber(call('HGET', transcript_sizes, '')) or 0
end

local function count_transcript(ref, growth)
  if call('ZADD', transcripts, whole(now_us()), ref) == 1 then growth = growth + TRANSCRIPT_OVERHEAD end
  call('HINCRBY', transcript_sizes, ref, growth)
  call('HINCRBY', transcript_sizes, '', growth)
  call('PEXPIRE', transcript_of(ref), TRANSCRIPT_TTL)
end

local function renew_transcript_lists()
  for _, list in ipairs({transcripts, transcript_sizes, transcript_ends}) do call('PEXPIRE', list, TRANSCRIPT_TTL) end
end

-- Returns the bytes that it has freed.
local function drop_transcript(ref)
  local size, cron = tonumber(call('HGET', transcript_sizes, ref)) or 0, call('HGET', transcript_of(ref), 'cron')
  if cron then call('LREM', runs_of_cron(cron), -1, ref) end
  call('UNLINK', transcript_of(ref))
  call('ZREM', transcript_ends, ref)
  if call('ZREM', transcripts, ref) == 1 and call('EXISTS', transcripts) == 0 then
    call('UNLINK', transcript_sizes)
  elseif size > 0 then
    call('HDEL', transcript_sizes, ref)
    call('HINCRBY', transcript_sizes, '', -size)
  end
  return size
end

-- Adds a part to the log unless it is there already, and drops the parts that its last args.keeping.max_log bytes
-- do not need. Returns the growth.
local function add_to_log(hash, write)
  local max_log = args.keeping.max_log
  local t = call('HMGET', hash, 'ticket', 'through', 'lines', 'first', 'next', 'log_bytes')
  local stored = t[1] == write.ticket and tonumber(t[2]) or 0
  if write.through <= stored then return 0 end
  local first, number, before = tonumber(t[4]) or 0, tonumber(t[5]) or 0, tonumber(t[6]) or 0
  local bytes = before + #write.text + PART_OVERHEAD
  while first < number and (write.after_gap or bytes > max_log) do
    local size = #(call('HGET', hash, whole(first)) or '') + PART_OVERHEAD
    if not write.after_gap and bytes - size < max_log then break end
    call('HDEL', hash, whole(first))
    first, bytes = first + 1, bytes - size
  end
  call('HSET', hash, whole(number), write.text, 'first', first, 'next', number + 1, 'log_bytes', bytes,
    'ticket', write.ticket, 'through', whole(write.through), 'lines', whole((tonumber(t[3]) or 0) + write.through - stored))
  return bytes - before
end

local function add_to_runs(hash, run)
  local t = call('HMGET', hash, 'runs', 'run_count')
  local runs = (t[1] or '') .. run
  if #runs > MAX_RUNS then runs = sub(runs, find(runs, '\254', -MAX_RUNS, true) or -#run) end
  call('HSET', hash, 'runs', runs, 'run_count', whole((tonumber(t[2]) or 0) + 1))
  return #runs - #(t[1] or '')
end

local function write_transcript(write)
  local hash = transcript_of(write.ref)
  count_transcript(write.ref, (write.text and add_to_log(hash, write) or 0) + (write.run and add_to_runs(hash, write.run) or 0))
end

-- Returns a transcript as transcript.Parse reads it.
local function read_transcript(ref)
  local hash = transcript_of(ref)
  local t = call('HMGET', hash, 'run_count', 'lines', 'runs', 'first', 'next')
  local parts = {}
  for number = tonumber(t[4]) or 0, (tonumber(t[5]) or 0) - 1 do parts[#parts + 1] = whole(number) end
  local log = #parts > 0 and table.concat(call('HMGET', hash, unpack(parts))) or ''
  return (t[1] or '0') .. ' ' .. (t[2] or '0') .. (t[3] or '') .. log
end

-- For a job that is gone. Its transcript stays for a cron entry, or for so many milliseconds.
local function end_transcript(ref, lasts)
  local hash = transcript_of(ref)
  if call('HGET', hash, 'cron') then
    call('HSET', hash, 'ended', whole(now_ms() + (lasts or 0)))
  elseif (lasts or 0) > 0 and call('PEXPIRE', hash, whole(lasts)) == 1 then
    call('ZADD', transcript_ends, whole(now_ms() + lasts), ref)
  else
    drop_transcript(ref)
  end
end

-- Takes the runs from a cron entry's list that are not among its last so many. A job that lives on keeps its transcript.
local function trim_cron_runs(name, keep)
  local list = runs_of_cron(name)
  local refs = call('LRANGE', list, keep, -1)
  if #refs > 0 then call('LTRIM', list, 0, -#refs - 1) end
  for _, ref in ipairs(refs) do
    call('HDEL', transcript_of(ref), 'cron')
    local ended = call('HGET', transcript_of(ref), 'ended')
    if ended then end_transcript(ref, ended - now_ms()) end
  end
end

local function keep_cron_run(run)
  if run.keep == 0 then return trim_cron_runs(run.cron, 0) end
  local hash, list = transcript_of(run.ref), runs_of_cron(run.cron)
  local t = call('HMGET', hash, 'cron', 'record')
  call('HSET', hash, 'cron', run.cron, 'record', run.record)
  count_transcript(run.ref, #run.record - #(t[2] or ''))
  if t[1] then return end
  if call('LPUSH', list, run.ref) > run.keep then trim_cron_runs(run.cron, run.keep) end
  call('PEXPIRE', list, TRANSCRIPT_TTL)
end
