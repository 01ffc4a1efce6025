-- An ordered key waits for a job that is in backoff or suspended. The string holder:KEY has that job's ref,
-- and the millisecond at which it is due.
-- include: lanes, effects, debounce

-- How long after it was due a retry that is nowhere to be seen counts as deleted by hand.
local HOLDER_GRACE = 10000
-- A key is given a turn when its suspended job returns or ends. This is only a backstop.
local SUSPENDED_WAIT = 3600e3

local function read_holder(name)
  local text = redis.pcall('GET', key('holder:' .. name))
  if type(text) ~= 'string' then return nil end
  local ref, due = match(text, '^(%S+) (%-?%d+)$')
  return ref, tonumber(due)
end

-- The microsecond at which to look again if a key waits for a retry, or nil if it may go on.
local function held_until(name)
  local ref, due = read_holder(name)
  if not ref then return nil end
  if due + HOLDER_GRACE > now_ms() then return (due + HOLDER_GRACE) * 1000 end
  if redis.pcall('HEXISTS', key('suspended'), ref) == 1 then return (now_ms() + SUSPENDED_WAIT) * 1000 end
  -- The retry may still be on its way to the lane, as after an outage.
  if call('EXISTS', queue) == 1 or call_on('zset', 'ZCOUNT', key('scheduled'), '-inf', seconds(now_ms())) > 0 then
    return now_us() + HOLDER_GRACE * 1000
  end
  call('DEL', key('holder:' .. name))
end

-- Lets a key go on if it waits for this job, and returns whether it did.
local function release_key(job)
  if read_holder(job.key) ~= job.ref then return false end
  call('DEL', key('holder:' .. job.key))
  set_turns_of_keys({job.key}, now_us(), true)
  return true
end

define_effect('hold_key', {
  check = function(jobs)
    for _, job in ipairs(jobs) do
      -- A job that has been replaced will not run again, so nothing waits for it.
      job.begin = job.begin and rule_for(job.key).ordered and not (job.debounce and is_replaced({name = job.debounce, ref = job.ref}))
    end
  end,
  apply = function(jobs)
    for _, job in ipairs(jobs) do
      if job.begin or read_holder(job.key) == job.ref then
        call('SET', key('holder:' .. job.key), format('%s %d', job.ref, job.due_ms), 'PX', job.ttl)
      end
    end
  end,
})

define_effect('release_key', {
  check = check_all_turns,
  apply = function(jobs)
    for _, job in ipairs(jobs) do release_key(job) end
  end,
})
