-- The scheduled set and its index, by which a job is found without a scan.
--
--   index:times    sorted set  each entry's ref, by the entry's score. An entry without a ref is known by its digest
--   index:ids      sorted set  the same names, for the jobs that have an id, by a hash of that id
--   index:retries  sorted set  the same names, for the jobs that have been tried before
--   index:doubt    string      exists once another program has been seen to remove entries
--
-- Other programs change the set and not the index, so the index is only a hint. The
-- look-up in inspect/address.go checks it and mends it.
--
-- A job here is a Schedule of scheduled.go: {entry, score, ref, id_hash, retry}.
-- include: keygroup
local scheduled_set, index_times, index_ids, index_retries, index_doubt

-- Chooses the set that these functions work on. The prefix is that of its companions.
local function use_scheduled_set(set, prefix)
  scheduled_set, index_times, index_ids, index_doubt = set, prefix .. 'index:times', prefix .. 'index:ids', prefix .. 'index:doubt'
  index_retries = prefix .. 'index:retries'
end
use_scheduled_set(args.shared and KEYS[1] or key('scheduled'), key(''))

-- Entries with one score are sorted by their bytes. Once CROWD of them share a score, each
-- further one gets its ref in front as a label, so that a binary search finds it. The label
-- is a claim's stamp, which every release reads past, and it comes off when the entry leaves.
local CROWD, LABEL = 32, '{"jobd":{"claim":"'

local function label_of(ref)
  return LABEL .. ref .. '"},'
end

-- The ref in an entry's bookkeeping, which jobd writes last.
local function ref_of(entry)
  local _, from = find(entry, 'jobd":{', -400, true)
  local ref
  while from do
    ref = byte(entry, from - 7) == 34 and match(entry, '^[^{}]-"ref":"([%w_.-]+)"', from + 1) or ref
    _, from = find(entry, 'jobd":{', from, true)
  end
  return ref
end

local function without_label(entry, ref)
  if not ref or byte(entry, 3) ~= 106 then return entry end
  local label = label_of(ref)
  return find(entry, label, 1, true) == 1 and '{' .. sub(entry, #label + 1) or entry
end

local function check_scheduled()
  expect(scheduled_set, 'zset')
  expect(index_times, 'zset')
  expect(index_ids, 'zset')
  expect(index_retries, 'zset')
end

local function add_to_index(jobs)
  local times, ids, retries = {}, {}, {}
  for i, job in ipairs(jobs) do
    times[2 * i - 1] = job.score
    times[2 * i] = job.ref
    if job.id_hash then ids[#ids + 1], ids[#ids + 2] = job.id_hash, job.ref end
    if job.retry then retries[#retries + 1], retries[#retries + 2] = '0', job.ref end
  end
  bulk('ZADD', index_times, times)
  bulk('ZADD', index_ids, ids)
  bulk('ZADD', index_retries, retries)
end

local function remove_from_index(refs)
  bulk('ZREM', index_times, refs)
  for _, index in ipairs({index_ids, index_retries}) do
    if #refs < 8 or call('EXISTS', index) == 1 then bulk('ZREM', index, refs) end
  end
end

-- Deletes the index of an empty set, and returns whether the set is empty.
local function drop_unused_index()
  if call('EXISTS', scheduled_set) == 1 then return false end
  call('UNLINK', index_times, index_ids, index_retries, index_doubt)
  return true
end

-- Returns the bytes that the set has for the last job.
local function add_scheduled(jobs)
  local members, sharing = {}, {}
  for i, job in ipairs(jobs) do
    local score, entry = job.score, job.entry
    sharing[score] = (sharing[score] or call('ZCOUNT', scheduled_set, score, score)) + 1
    if sharing[score] > CROWD and sub(entry, 1, 2) == '{"' and ref_of(entry) == job.ref then
      entry = LABEL .. job.ref .. '"},' .. sub(entry, 2)
    end
    members[2 * i - 1] = score
    members[2 * i] = entry
  end
  bulk('ZADD', scheduled_set, members)
  add_to_index(jobs)
  return members[#members]
end

-- Returns whether the job was there. Only its entry is needed, with or without a label.
local function remove_scheduled(job)
  local ref = ref_of(job.entry)
  local removed = call('ZREM', scheduled_set, job.entry) == 1
    or ref ~= nil and call('ZREM', scheduled_set, label_of(ref) .. sub(job.entry, 2)) == 1
  if removed and not drop_unused_index() then remove_from_index({ref}) end
  return removed
end

-- Forgets a batch of what the index has before the set's first entry in a range of scores.
-- Returns whether there may be more.
local function sweep_index(from, to)
  local first = call('ZRANGE', scheduled_set, from, to, 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2]
  local stale = call('ZRANGE', index_times, from, first and '(' .. first or to, 'BYSCORE', 'LIMIT', 0, MAX_ENTRIES)
  remove_from_index(stale)
  return #stale == MAX_ENTRIES
end
