-- Recording the ends of a family's members. Each member is recorded under its own name, so an
-- end that comes twice counts once.
-- include: family, suspended

-- The first bytes of the three kinds of record.
local RESULT, STAGES, FAILURE = byte('=>!', 1, 3)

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

-- Saves a family whose members have changed, and does what follows once none of them is open.
local function conclude_family(family, queues)
  local wakes = family.open == 0 and family.phase == 'waiting' and call('HEXISTS', suspended, family.parent) == 1
  if wakes then family.woken = 1 end
  note_activity(family)
  save_family(family, queues)
  if wakes and resume({family.parent}) == 0 then call('ZADD', timers, whole(now_ms()), family.parent) end
  if family.open == 0 and family.phase == 'failed' and family.failed == 0 then add_chore(family) end
end

-- Adds as one batch the stages that follow from some members. Returns the queues that they go to.
local function add_stages(family, followers)
  if #followers == 0 then return nil end
  local batch, bodies, fields, queues = {count = 0, size = 0}, {}, {}, {}
  for i, stages in ipairs(followers) do
    batch.count, batch.size, bodies[i] = batch.count + stages.count, batch.size + stages.size, stages.body
    for _, ref in ipairs(stages.refs) do fields[#fields + 1], fields[#fields + 2] = ref, '' end
    for _, name in ipairs(stages.queues) do queues[#queues + 1] = name end
  end
  batch.body = table.concat(bodies)
  if family.launched == family.batches then call('RPUSH', key('launching'), family.id) end
  add_members(family, batch)
  bulk('HSET', key('ends:' .. family.id), fields)
  return queues
end

-- A success is final, while a failure gives way to whatever a retry brings.
local function record_ends(family, group)
  local ends, written, fields, count, followers = key('ends:' .. family.id), {}, {}, 0, {}
  local known, retrying = call('HMGET', ends, unpack(group.names)), call('EXISTS', key('retrying:' .. family.id)) == 1
  for i, name in ipairs(group.names) do
    local child, record, old = group.children[i], group.records[i], written[name] or known[i]
    local is_child = tonumber(name) == child
    local was_open, had_failed = old == '' or not old and is_child, old and byte(old) == FAILURE
    if not old and is_child and byte(record) == RESULT then -- Most ends are a child's first, and need no more than this.
      family.ended = family.ended + 1
    elseif was_open or had_failed then
      local stages = group.stages and family.phase ~= 'cancelling' and byte(record) == STAGES and group.stages[name]
      followers[#followers + 1] = stages or nil
      count_open(family, name, child, was_open, stages and stages.count or 0, stages)
      if had_failed or byte(record) == FAILURE then count_failed(family, name, child, byte(record) == FAILURE) end
      if retrying then call('ZREM', key('retrying:' .. family.id), name) end
    end
    if was_open or had_failed then
      family.open = family.open - (was_open and 1 or 0)
      if #record > family.largest then family.largest = #record end
      written[name], fields[count + 1], fields[count + 2], count = record, name, record, count + 2
    end
  end
  bulk('HSET', ends, fields)
  conclude_family(family, add_stages(family, followers))
end

-- A group has a family's id, and for each member its name, its child's index and its record.
-- `stages` has the batch that follows from a member, by its name. `waiting_in` has the queues of children that have begun to wait.
define_effect('end_members', {
  check = function(groups)
    check_suspended()
    expect(key('outbox:new'), 'list')
    for _, group in ipairs(groups) do check_family(group.family) end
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
        if group.names then record_ends(family, group) end
      else
        for _, stages in pairs(group.stages or {}) do
          if stages.alone then call('RPUSH', key('outbox:new'), stages.body) end
        end
      end
    end
  end,
})
