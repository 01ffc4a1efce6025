-- A family is the record of one wait for children, in the parent's queue. Its members are those
-- children and the stages that follow from them. family.go describes the fields and the phases.
--
--   family:ID    hash        the phase, the counts, and a field queue:NAME for each queue of a member
--   members:ID   list        the members in batches: how many, their size, and the outbox's form of them
--   ends:ID      hash        by a child's index or a stage's ref: '=' and its result, '>' and the refs of its stages,
--                            '!' and its failure, or '' for a member that has not ended. Under 'stages:' and
--                            a child's index, how many of its stages have not ended
--   failed:ID    sorted set  the members that have not succeeded, by their child's index
--   retrying:ID  sorted set  those that are to run again, until they are known to be on their way
--   families     sorted set  every family, by the millisecond from which it counts as stalled
--   launching    list        the families that have batches to launch
--   chores       sorted set  the families that need a search, by the millisecond from which one may be made
-- include: keygroup, effects
local FAMILY_KEYS = {['family:'] = 'hash', ['members:'] = 'list', ['ends:'] = 'hash', ['failed:'] = 'zset', ['retrying:'] = 'zset'}
local FAMILY_COUNTS = {'children', 'ended', 'failed', 'open', 'unlaunched', 'batches', 'launched', 'largest', 'misses', 'patience', 'woken'}

local families_checked, checked_ids = false, {}
local function check_families()
  if families_checked then return end
  expect(key('families'), 'zset')
  expect(key('chores'), 'zset')
  expect(key('launching'), 'list')
  families_checked = true
end

local function check_family(id)
  if checked_ids[id] then return end
  check_families()
  checked_ids[id] = true
  for prefix, kind in pairs(FAMILY_KEYS) do expect(key(prefix .. id), kind) end
end

-- A family that does not exist has no phase, and counts of 0.
local function load_family(id)
  local values = call_on('hash', 'HMGET', key('family:' .. id), 'phase', 'parent', 'tolerant', unpack(FAMILY_COUNTS))
  local family = {id = id, phase = values[1] or nil, parent = values[2], tolerant = values[3] == '1'}
  for i, name in ipairs(FAMILY_COUNTS) do family[name] = tonumber(values[3 + i]) or 0 end
  return family
end

-- The queues, if any are given, are those of members that were added.
local function save_family(family, queues)
  local fields = {'phase', family.phase, 'parent', family.parent, 'tolerant', family.tolerant and '1' or '0'}
  for _, name in ipairs(FAMILY_COUNTS) do fields[#fields + 1], fields[#fields + 2] = name, whole(family[name]) end
  for _, name in ipairs(queues or {}) do fields[#fields + 1], fields[#fields + 2] = 'queue:' .. name, '' end
  bulk('HSET', key('family:' .. family.id), fields)
end

local function drop_family(id)
  local keys = {}
  for prefix in pairs(FAMILY_KEYS) do keys[#keys + 1] = key(prefix .. id) end
  call('UNLINK', unpack(keys))
  call('ZREM', key('families'), id)
  call('ZREM', key('chores'), id)
end

-- Notes that something has happened to a family, which its caller goes on to save.
local function note_activity(family)
  family.misses, family.patience = 0, 0
  call('ZADD', key('families'), whole(now_ms()), family.id)
end

local function add_chore(family)
  call('ZADD', key('chores'), 0, family.id)
end

-- Adds a batch {count, size, body} of members, which have yet to be launched.
local function add_members(family, batch)
  call('RPUSH', key('members:' .. family.id), format('%d %d ', batch.count, batch.size) .. batch.body)
  family.open, family.unlaunched, family.batches = family.open + batch.count, family.unlaunched + batch.count, family.batches + 1
end

-- The parent has no more use for its family. That stays until the members that were launched have
-- ended, and until a search has been made for the failed ones, which an operator may have retried.
local function close_family(family)
  if family.phase == 'cancelling' then return end
  if family.phase == 'ended' or family.open == family.unlaunched and family.failed == 0 then return drop_family(family.id) end
  family.phase, family.misses = 'cancelling', 0
  save_family(family)
  add_chore(family)
end

define_effect('close_family', {
  check = function(closings)
    check_families()
    for _, closing in ipairs(closings) do expect(key('family:' .. closing.family), 'hash') end
  end,
  apply = function(closings)
    for _, closing in ipairs(closings) do close_family(load_family(closing.family)) end
  end,
})
