-- Jobs with one debounce name replace each other. These keys keep track of them:
--
--   debounce:NAME    string  the ref of the latest job, and when the first of the jobs that it stands
--                            for was pushed, or 0 once it has run
--   debounced:NAME   string  that job's bytes while it is not running, by which the next job removes it
--   replaced:NAME    hash    a field for the ref of each earlier job that could not be removed. Each ends when it is claimed
--   debouncing:NAME  string  '>' and the owner, the ticket and the ref of the claim that is running,
--                            or '~' and the ref of the job that has started and is suspended
-- include: markers, effects
local debounce_prefix = {latest = key('debounce:'), copy = key('debounced:'), replaced = key('replaced:'), running = key('debouncing:')}

-- Returns whether a job has been replaced, and whether it is the latest of its name.
-- One that is neither runs: it was revived, or Redis has lost its keys.
local function is_replaced(job)
  if is_about(call_on('string', 'GET', debounce_prefix.latest .. job.name), job.ref) then return false, true end
  return call_on('hash', 'HEXISTS', debounce_prefix.replaced .. job.name, job.ref) == 1, false
end

-- A key of another type is no marker, and these leave it alone.
define_effect('move_debounced', {
  apply = function(jobs)
    for _, job in ipairs(jobs) do
      local marker, ttl = debounce_prefix.latest .. job.name, text_of(job.ttl)
      local text = redis.pcall('GET', marker)
      if is_about(text, job.ref) then
        call('SET', marker, job.started and job.ref .. ' 0' or text, 'PX', ttl)
        call('SET', debounce_prefix.copy .. job.name, job.entry, 'PX', ttl)
        call('PEXPIRE', debounce_prefix.replaced .. job.name, ttl)
      end
    end
  end,
})

define_effect('keep_debounced', {
  apply = function(jobs)
    for _, job in ipairs(jobs) do
      call('SET', debounce_prefix.running .. job.name, '~' .. job.ref, 'PX', text_of(job.ttl))
      for _, part in ipairs({'latest', 'copy', 'replaced'}) do call('PEXPIRE', debounce_prefix[part] .. job.name, text_of(job.ttl)) end
    end
  end,
})

define_effect('end_debounced', {
  apply = function(jobs)
    local gone = {}
    for i = 1, #jobs do
      local name, ref = jobs[i].name, jobs[i].ref
      local marker, replaced = debounce_prefix.latest .. name, debounce_prefix.replaced .. name
      local any_replaced = call('EXISTS', replaced) == 1
      local running = (any_replaced or jobs[i].has_waited) and redis.pcall('GET', debounce_prefix.running .. name)
      if any_replaced then redis.pcall('HDEL', replaced, ref) end
      if running and running == '~' .. ref then call('DEL', debounce_prefix.running .. name) end
      if is_about(redis.pcall('GET', marker), ref) then
        gone[#gone + 1] = debounce_prefix.copy .. name
        -- If the last job was cancelled or has expired, it has not replaced the one that is running.
        local earlier = type(running) == 'string' and match(running, '[^~ ]+$')
        if earlier and redis.pcall('HDEL', replaced, earlier) == 1 then
          call('SET', marker, earlier .. ' 0', 'KEEPTTL')
        else
          gone[#gone + 1] = marker
        end
      end
    end
    delete_all(gone)
  end,
})
