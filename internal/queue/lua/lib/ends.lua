-- Recording the ends of a family's members. Each member is recorded under its own name, so an
-- end that comes twice counts once.
-- include: family, resuming

-- The first bytes of two kinds of record.
local STAGES, FAILURE = byte('>!', 1, 2)

-- Counts a child as ended while none of its members is open. `opened` is how many of them take this one's place.
local function count_open(family, name, child, was_open, opened, has_stages)
  local ends, field, is_child = key('ends:' .. family.id), 'stages:' .. child, tonumber(name) == child
  local change = opened - (was_open and 1 or 0)
  local before = is_child and (was_open and 1 or 0) or tonumber((call('HGET', ends, field))) or 0
  -- A child that is itself open has no stages yet, and its record says that it is.
  if not is_child or has_stages then call('HSET', ends, field, before + change) end
  family.ended = family.ended + (before > 0 and 1 or 0) - (before + change > 0 and 1 or 0)
end

-- A child has failed while any of its members has.
local function count_failed(family, name, child, has_failed)
  local failed = key('failed:' .. family.id)
  local before = call('ZCOUNT', failed, child, child)
  local after = before + (has_failed and call('ZADD', failed, child, name) or -call('ZREM', failed, name))
  family.failed = family.failed + min(after, 1) - min(before, 1)
end

-- Begins to resume a parent, or has the timers do that if this call has no room. Returns whether it was suspended.
local function wake_parent(ref)
  if is_resuming[ref] then return false end
  if may_resume() then
    local entry = call('HGET', suspended, ref)
    if entry then begin_resuming(ref, entry) end
    return entry ~= false
  end
  return call('HEXISTS', suspended, ref) == 1 and call('ZADD', timers, whole(now_ms()), ref) ~= nil
end

-- Saves a family whose members have changed, and does what follows once none of them is open.
-- The caller goes on to call finish_resuming.
local function conclude_family(family, queues)
  if family.open == 0 and family.phase == 'waiting' and wake_parent(family.parent) then family.woken = 1 end
  note_activity(family)
  save_family(family, queues)
  if family.open == 0 and family.phase == 'failed' and family.failed == 0 then add_chore(family) end
end

-- Adds as one batch the stages that follow from some members. Returns the queues that they go to.
local function add_stages(family, followers)
  if #followers == 0 then return nil end
  local count, size, bodies, fields, queues = 0, 0, {''}, {}, {}
  for i, stages in ipairs(followers) do
    count, size, bodies[i + 1] = count + stages.count, size + stages.size, stages.body
    for _, ref in ipairs(stages.refs) do fields[#fields + 1], fields[#fields + 2] = ref, '' end
    for _, name in ipairs(stages.queues) do queues[#queues + 1] = name end
  end
  bodies[1] = format('%d %d ', count, size)
  if family.launched == family.batches then call('RPUSH', key('launching'), family.id) end
  add_members(family, count, table.concat(bodies))
  bulk('HSET', key('ends:' .. family.id), fields)
  return queues
end

-- Most ends are the first of a child that has succeeded and has no stages. This records a group that has only such, and returns whether it has.
local function record_results(family, group)
  local ends, fields = companion_prefix .. 'ends:' .. family.id, group.ends
  if not group.largest then return false end
  if family.largest > 0 then -- Some member has ended before.
    local names = {}
    for i = 1, #fields / 2 do names[i] = fields[2 * i - 1] end
    local known = call('HMGET', ends, unpack(names))
    for i = 1, #known do
      if known[i] then return false end
    end
  end
  bulk('HSET', ends, fields)
  family.open, family.ended, family.largest = family.open - #fields / 2, family.ended + #fields / 2, max(family.largest, group.largest)
  conclude_family(family)
  return true
end

-- A success is final, while a failure gives way to whatever a retry brings.
local function record_ends(family, group)
  local ends, names, written, fields, count, followers = key('ends:' .. family.id), {}, {}, {}, 0, {}
  for i = 1, #group.ends / 2 do names[i] = group.ends[2 * i - 1] end
  local known, retrying = call('HMGET', ends, unpack(names)), call('EXISTS', key('retrying:' .. family.id)) == 1
  for i, name in ipairs(names) do
    local child, record, old = group.children and group.children[i] or tonumber(name), group.ends[2 * i], written[name] or known[i]
    local was_open, had_failed = old == '' or not old and tonumber(name) == child, old and byte(old) == FAILURE
    if was_open or had_failed then
      local stages = group.stages and family.phase ~= 'cancelling' and byte(record) == STAGES and group.stages[name]
      followers[#followers + 1] = stages or nil
      count_open(family, name, child, was_open, stages and stages.count or 0, stages)
      if had_failed or byte(record) == FAILURE then count_failed(family, name, child, byte(record) == FAILURE) end
      if retrying then call('ZREM', key('retrying:' .. family.id), name) end
      family.open = family.open - (was_open and 1 or 0)
      if #record > family.largest then family.largest = #record end
      written[name], fields[count + 1], fields[count + 2], count = record, name, record, count + 2
    end
  end
  bulk('HSET', ends, fields)
  conclude_family(family, add_stages(family, followers))
end

-- A group has a family's id, and in `ends` each member's name and record. If those are the results of different
-- children, `largest` is the size of the largest. Otherwise `children` has the index of each member's child.
-- `stages` has the batch that follows from a member, by its name. `waiting_in` has the queues of children that have begun to wait.
define_effect('end_members', {
  check = function(groups)
    check_suspended()
    expect(key('outbox:new'), 'list')
    check_families()
    for _, group in ipairs(groups) do
      if group.largest and load_family(group.family).largest == 0 then
        expect(companion_prefix .. 'ends:' .. group.family, 'hash')
      else
        check_family(group.family)
      end
    end
  end,
  apply = function(groups)
    for _, group in ipairs(groups) do
      local family = load_family(group.family)
      if not family.phase and group.waiting_in then -- A failover has undone the family, and its parent will make another.
        family.phase, family.parent = 'cancelling', ''
        note_activity(family)
        save_family(family, group.waiting_in)
        add_chore(family)
      end
      if family.phase and family.phase ~= 'ended' then
        if group.ends and not record_results(family, group) then record_ends(family, group) end
      else
        for _, stages in pairs(group.stages or {}) do
          if stages.alone then call('RPUSH', key('outbox:new'), stages.body) end
        end
      end
    end
    finish_resuming()
  end,
})
