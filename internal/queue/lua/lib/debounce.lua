-- Jobs with one debounce name replace each other. Two keys keep track of them:
--
--   debounce:NAME    hash    job:REF  a field for each job that has not ended
--                            latest   the ref of the last job. Any other ends when it is claimed
--                            entry    that job's bytes while it is not running, by which the next job removes it
--                            since    when the first of the jobs that it stands for was pushed
--                            started  the ref of the job that was last let start
--   debouncing:NAME  string  '>' and the owner and ticket of the claim that is running
-- include: keygroup, effects

local function debounce_marker(name)
  return key('debounce:' .. name)
end

-- A job that the marker does not know runs: it was revived, or Redis has lost the marker.
local function is_replaced(job)
  local known, latest = unpack(call_on('hash', 'HMGET', debounce_marker(job.name), 'job:' .. job.ref, 'latest'))
  return known and latest ~= job.ref
end

local function note_started(job)
  local marker = debounce_marker(job.name)
  if call('HGET', marker, 'latest') ~= job.ref then return end
  call('HSET', marker, 'started', job.ref)
  call('HDEL', marker, 'entry')
end

local function check_debounced(jobs)
  for _, job in ipairs(jobs) do expect(debounce_marker(job.name), 'hash') end
end

define_effect('move_debounced', {
  check = check_debounced,
  apply = function(jobs)
    for _, job in ipairs(jobs) do
      local marker = debounce_marker(job.name)
      if call('HGET', marker, 'latest') == job.ref then
        call('HSET', marker, 'entry', job.entry)
        call('PEXPIRE', marker, job.ttl)
        if job.started then call('HDEL', marker, 'since') end
      end
    end
  end,
})

define_effect('end_debounced', {
  check = check_debounced,
  apply = function(jobs)
    for _, job in ipairs(jobs) do
      local marker = debounce_marker(job.name)
      local latest, started = unpack(call('HMGET', marker, 'latest', 'started'))
      call('HDEL', marker, 'job:' .. job.ref)
      if started == job.ref then call('HDEL', marker, 'started') end
      if latest == job.ref then
        call('HDEL', marker, 'latest', 'entry', 'since')
        -- The last job was cancelled or has expired. It has not replaced the one that is running.
        if started and started ~= job.ref and call('EXISTS', key('debouncing:' .. job.name)) == 1 then
          call('HSET', marker, 'latest', started)
        end
      end
    end
  end,
})
