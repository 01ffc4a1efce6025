-- The effects that a handler's children and waits have.
-- include: family, signals, keep_unique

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
        add_members(family, batch.count, long(batch.body))
        family.children = family.children + batch.count
        save_family(family, batch.queues)
      end
    end
  end,
})

-- Returns whether the job has anything to wait for. If children are missing, it resumes to find no family.
local function wait_for_family(job, launching)
  local family = load_family(job.family)
  if job.children and job.children ~= family.children then return drop_family(family.id) end
  if job.children then
    family.parent, family.phase, family.tolerant = job.ref, 'waiting', job.tolerant
    if family.batches > 0 then launching[#launching + 1] = family.id end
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
local function drop_copy(job, waiting)
  if job.family and not find(waiting, '"family":"' .. job.family .. '"', 1, true) then close_families({job.family}) end
end

local function add_pair(list, first, second)
  local length = #list
  list[length + 1], list[length + 2] = first, second
end

-- Stores jobs with one command for each key.
local function store_suspended(jobs)
  local refs, stored, entries, order, due, ids, digests, members = {}, {}, {}, {}, {}, {}, {}, {}
  local now, began, due_after = whole(now_ms()), since(now_us()), {}
  for i, job in ipairs(jobs) do refs[i] = job.ref end
  for first = 1, #refs, MAX_ENTRIES do
    for i, entry in ipairs(call('HMGET', suspended, unpack(refs, first, min(#refs, first + MAX_ENTRIES - 1)))) do
      if entry then stored[refs[first + i - 1]] = entry end
    end
  end
  for _, job in ipairs(jobs) do
    local ref, wait = job.ref, job.for_ms
    if stored[ref] then
      drop_copy(job, stored[ref])
    else
      stored[ref] = job.entry
      add_pair(entries, ref, job.entry)
      add_pair(order, now, ref)
      if wait then
        due_after[wait] = due_after[wait] or whole(now_ms() + wait)
        add_pair(due, due_after[wait], ref)
      end
      if job.id_hash then add_pair(ids, job.id_hash, ref) end
      if job.by_id then
        add_pair(digests, ref, job.by_ref .. ' ' .. job.by_id .. began)
        add_pair(members, '0', job.by_id .. began .. ref)
      elseif job.by_ref then
        add_pair(digests, ref, job.by_ref .. ' ')
      end
    end
  end
  bulk('HSET', suspended, entries)
  bulk('ZADD', suspended_order, order)
  bulk('ZADD', timers, due)
  bulk('ZADD', suspended_ids, ids)
  bulk('HSET', awaited_signals, digests)
  bulk('ZADD', awaiting, members)
end

define_effect('suspend', {
  check = function(jobs)
    check_signals()
    check_each_family(jobs)
  end,
  apply = function(jobs)
    local digests, ready, waiting, launching = {}, {}, {}, {}
    for _, job in ipairs(jobs) do
      job.entry, digests[#digests + 1] = long(job.entry), job.by_ref
      digests[#digests + 1] = job.by_id
    end
    local has_early = any_early(digests)
    for _, job in ipairs(jobs) do
      local value = has_early and job.by_ref and take_early_or_defer(job)
      if value or job.family and not wait_for_family(job, launching) then
        table.insert(ready, 1, value and with_signal(job.entry, value) or job.entry)
      else
        waiting[#waiting + 1] = job
      end
    end
    bulk('RPUSH', key('launching'), launching)
    store_suspended(waiting)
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
