-- Jobs with one debounce name replace each other. Two keys keep track of them:
--
--   debounce:NAME    hash    job:REF  a field for each job that has not ended
--                            latest   the ref of the last job. Any other ends when it is claimed
--                            entry    that job's bytes while it is not running, by which the next job removes it
--                            since    when the first of the jobs that it stands for was pushed
--                            started  the ref of the job that was last let start
--   debouncing:NAME  string  '>' and the owner and ticket of the claim that is running,
--                            or '~' and the ref of the job that has started and is suspended
-- include: keygroup, effects

local function debounce_marker(name)
  return key('debounce:' .. name)
end

-- The ref of the job that keeps a name while it is suspended, if there is one.
local function suspended_under(name)
  local running = redis.pcall('GET', key('debouncing:' .. name))
  return type(running) == 'string' and match(running, '^~(.*)$') or nil
end

-- A job that the marker does not know runs: it was revived, or Redis has lost the marker.
local function is_replaced(job)
  local known, latest = unpack(call_on('hash', 'HMGET', debounce_marker(job.name), 'job:' .. job.ref, 'latest'))
  job.is_latest = latest == job.ref
  return known and not job.is_latest
end

-- Is for after is_replaced.
local function note_started(job)
  if not job.is_latest then return end
  local marker = debounce_marker(job.name)
  call('HSET', marker, 'started', job.ref)
  call('HDEL', marker, 'entry')
end

-- A key of another type is no marker, and these leave it alone.
define_effect('move_debounced', {
  apply = function(jobs)
    for _, job in ipairs(jobs) do
      local marker = debounce_marker(job.name)
      if redis.pcall('HGET', marker, 'latest') == job.ref then
        call('HSET', marker, 'entry', job.entry)
        call('PEXPIRE', marker, job.ttl)
        if job.started then call('HDEL', marker, 'since') end
      end
    end
  end,
})

define_effect('keep_debounced', {
  apply = function(jobs)
    for _, job in ipairs(jobs) do
      call('SET', key('debouncing:' .. job.name), '~' .. job.ref, 'PX', job.ttl)
      call('PEXPIRE', debounce_marker(job.name), job.ttl)
    end
  end,
})

define_effect('end_debounced', {
  apply = function(jobs)
    for _, job in ipairs(jobs) do
      local marker = debounce_marker(job.name)
      local latest, started = unpack(redis.pcall('HMGET', marker, 'latest', 'started'))
      local ended = latest == job.ref and {'latest', 'entry', 'since'} or {}
      if started == job.ref then ended[#ended + 1] = 'started' end
      redis.pcall('HDEL', marker, 'job:' .. job.ref, unpack(ended))
      if job.has_waited and suspended_under(job.name) == job.ref then call('DEL', key('debouncing:' .. job.name)) end
      -- The last job was cancelled or has expired. It has not replaced the one that is running.
      if latest == job.ref and started and started ~= job.ref and call('EXISTS', key('debouncing:' .. job.name)) == 1 then
        call('HSET', marker, 'latest', started)
      end
    end
  end,
})
