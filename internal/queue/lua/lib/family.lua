-- A family is the record of one wait for children, in the parent's queue. Its members are those
-- children and the stages that follow from them. family.go describes the fields and the phases.
--
--   family:ID    hash        the field state, which save_family packs, and a field queue:NAME for each queue of a member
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
local families_checked = false
local function check_families()
  if families_checked then return end
  expect(key('families'), 'zset')
  expect(key('chores'), 'zset')
  expect(key('launching'), 'list')
  families_checked = true
end

local function new_family(id, hash, phase, parent, tolerant, children, ended, failed, open, unlaunched, batches, launched, largest, misses, patience, woken)
  return {
    id = id, hash = hash, phase = phase, parent = parent, tolerant = tolerant, children = children, ended = ended, failed = failed, open = open,
    unlaunched = unlaunched, batches = batches, launched = launched, largest = largest, misses = misses, patience = patience, woken = woken,
  }
end

-- A family that does not exist has no phase, and counts of 0. One script reads each family once, and has one table for it.
-- This also checks the type of its hash.
local loaded_families, checked_families, noted_families = {}, {}, {}
local function load_family(id)
  if not loaded_families[id] then
    local hash = companion_prefix .. 'family:' .. id
    local state = call_on('hash', 'HGET', hash, 'state')
    loaded_families[id] = state and new_family(id, hash, cmsgpack.unpack(state)) or new_family(id, hash, nil, '', false, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
  end
  return loaded_families[id]
end

-- The queues, if any are given, are those of members that were added.
local function save_family(f, queues)
  local state = cmsgpack.pack(f.phase, f.parent, f.tolerant, f.children, f.ended, f.failed, f.open, f.unlaunched, f.batches, f.launched, f.largest, f.misses, f.patience, f.woken)
  if not queues then return call('HSET', f.hash, 'state', state) end
  local fields = {'state', state}
  for _, name in ipairs(queues) do fields[#fields + 1], fields[#fields + 2] = 'queue:' .. name, '' end
  bulk('HSET', f.hash, fields)
end

-- The keys of a family beside its hash.
local function family_parts(id)
  local prefix = companion_prefix
  return prefix .. 'members:' .. id, prefix .. 'ends:' .. id, prefix .. 'failed:' .. id, prefix .. 'retrying:' .. id
end

local function check_family(id)
  if checked_families[id] then return end
  check_families()
  checked_families[id] = true
  local members, ends, failed, retrying = family_parts(id)
  if not load_family(id).phase and call('EXISTS', members, ends, failed, retrying) == 0 then return end
  expect(members, 'list')
  expect(ends, 'hash')
  expect(failed, 'zset')
  expect(retrying, 'zset')
end

local function drop_families(ids)
  for _, id in ipairs(ids) do
    call('UNLINK', load_family(id).hash, family_parts(id))
    loaded_families[id], noted_families[id] = nil, nil
  end
  bulk('ZREM', key('families'), ids)
  bulk('ZREM', key('chores'), ids)
end

local function drop_family(id)
  drop_families({id})
end

-- Notes that something has happened to a family, which its caller goes on to save.
local family_time
local function note_activity(family)
  family.misses, family.patience = 0, 0
  if noted_families[family.id] then return end
  noted_families[family.id], family_time = true, family_time or whole(now_ms())
  call('ZADD', key('families'), family_time, family.id)
end

local function add_chore(family)
  call('ZADD', key('chores'), 0, family.id)
end

-- Adds a batch of so many members, which have yet to be launched.
local function add_members(family, count, batch)
  call('RPUSH', companion_prefix .. 'members:' .. family.id, batch)
  family.open, family.unlaunched, family.batches = family.open + count, family.unlaunched + count, family.batches + 1
end

-- The parent has no more use for its family. That stays until the members that were launched have
-- ended, and until a search has been made for the failed ones, which an operator may have retried.
local function close_families(ids)
  local spent = {}
  for _, id in ipairs(ids) do
    local family = load_family(id)
    if family.phase == 'ended' or family.phase ~= 'cancelling' and family.open == family.unlaunched and family.failed == 0 then
      spent[#spent + 1] = id
    elseif family.phase ~= 'cancelling' then
      family.phase, family.misses = 'cancelling', 0
      save_family(family)
      add_chore(family)
    end
  end
  drop_families(spent)
end

local function close_family(family)
  close_families({family.id})
end

define_effect('close_family', {
  check = function(ids)
    check_families()
    for _, id in ipairs(ids) do load_family(id) end
  end,
  apply = close_families,
})
