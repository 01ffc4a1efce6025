-- The effects that a handler's checkpoints, children and waits have.
-- include: family, signals, keep_unique

define_effect('checkpoint', {
  apply = function(claims)
    for _, claim in ipairs(claims) do call('LSET', key('processing:' .. args.owner), whole(claim.index), claim.entry) end
  end,
})

local function check_each_family(effects)
  for _, effect in ipairs(effects) do
    if effect.family then check_family(effect.family) end
  end
end

-- A batch that does not follow the family's last one is a repeat, or Redis has lost one before it.
define_effect('spawn', {
  check = check_each_family,
  apply = function(batches)
    for _, batch in ipairs(batches) do
      local family = load_family(batch.family)
      if family.children == batch.first then
        family.parent, family.phase = batch.parent, 'spawning'
        note_activity(family)
        add_members(family, batch)
        family.children = family.children + batch.count
        save_family(family, batch.queues)
      end
    end
  end,
})

-- Returns whether the job has anything to wait for. If children are missing, it resumes to find no family.
local function wait_for_family(job)
  local family = load_family(job.family)
  if job.children and job.children ~= family.children then return drop_family(family.id) end
  if job.children then
    family.parent, family.phase, family.tolerant = job.ref, 'waiting', job.tolerant
    if family.batches > 0 then call('RPUSH', key('launching'), family.id) end
  elseif family.phase == 'failed' then
    family.phase = 'retrying'
    add_chore(family)
  end
  if not family.phase then return false end
  local waits = family.phase == 'retrying' or family.phase == 'waiting' and family.open > 0
  family.woken = waits and 0 or 1
  note_activity(family)
  save_family(family)
  return waits
end

-- A failover can deliver a job twice. The copy that is waiting already goes on, since it is likely to be further
-- along, and nothing would ever close a family that only the other copy has.
local function drop_copy(job)
  if job.family and not find(call('HGET', suspended, job.ref), '"family":"' .. job.family .. '"', 1, true) then
    close_family(load_family(job.family))
  end
end

local function store_suspended(job)
  if call('HSETNX', suspended, job.ref, job.entry) == 0 then return drop_copy(job) end
  call('ZADD', suspended_order, whole(now_ms()), job.ref)
  if job.for_ms then call('ZADD', timers, whole(now_ms() + job.for_ms), job.ref) end
  if job.id_hash then call('ZADD', suspended_ids, job.id_hash, job.ref) end
  if not job.by_ref then return end
  local by_id = job.by_id and awaiting_since(job.by_id, now_us()) or ''
  call('HSET', awaited_signals, job.ref, job.by_ref .. ' ' .. by_id)
  if job.by_id then call('ZADD', awaiting, 0, by_id .. job.ref) end
end

define_effect('suspend', {
  check = function(jobs)
    check_signals()
    check_each_family(jobs)
  end,
  apply = function(jobs)
    local ready = {}
    for _, job in ipairs(jobs) do
      local value = job.by_ref and take_early_or_defer(job)
      if value or job.family and not wait_for_family(job) then
        table.insert(ready, 1, value and with_signal(job.entry, value) or job.entry)
      else
        store_suspended(job)
      end
    end
    push_front(ready)
  end,
})

-- The parent has gone dead. Its last failed child may have succeeded since that was decided.
define_effect('fail_family', {
  check = check_each_family,
  apply = function(failures)
    for _, failure in ipairs(failures) do
      local family = load_family(failure.family)
      if family.phase == 'waiting' then
        family.phase = 'failed'
        save_family(family)
        if family.open + family.failed == 0 then add_chore(family) end
      end
    end
  end,
})
