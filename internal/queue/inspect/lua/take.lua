-- Takes chosen entries out of a list or a sorted set for an operator, and moves or deletes them.
--
-- In:  name (a companion, or '' for KEYS[1]; KEYS[3] overrides both), sorted, source
--      shared (whether KEYS[1] is scheduled:jobs)
--      jobs, each with:
--        entry        its bytes, or its placeholder
--        index        where it was seen: from the right of a list, or its rank
--        to           'front' or 'back' of the queue, 'scheduled', 'same' (its own place), or nothing to delete it
--        replacement  new bytes, if it changes
--        score        for 'scheduled', and for 'same' in a sorted set
--        ref, id_hash for 'scheduled', which is scheduled:jobs for an entry that is there now
--        retry        for 'scheduled': the job has been tried before
--        unread       for 'same' in the queue itself: it was unread when it was seen, and must be read as it is now
--        old_ref      its name in the index, if it is scheduled now
--        suspended_as its ref, if it is suspended. With 'same', a score is then the millisecond at which it resumes
--      effects, by kind, and conditions, which has the number of each effect's job in the same shape
--      tally (a field under which tally.lua finds the count), tally_ttl
-- Out: taken (the numbers of the jobs that were still there),
--      tried (how many jobs it got through before searching for moved ones had cost too much)
-- include: placeholder, events, debounce, waits, scheduled, suspended, family
do -- Only the effects of these are needed, and Lua allows a function only 200 local names at a time.
  -- include: unique, keep_unique, post, keeping
end
local origin = KEYS[3] or args.name == '' and queue or key(args.name)
if KEYS[3] then use_scheduled_set(origin, origin .. ':') end
local lane = match(args.name, '^held:(.*)$')
local wait_list = lane and match(lane, '^\255(.*)$')

local function check_keys()
  if origin == suspended then check_suspended() else expect(origin, args.sorted and 'zset' or 'list') end
  expect(key('state'), 'hash')
  if args.tally then expect(key('tally'), 'hash') end
  if lane then check_lane(lane, select(2, key_of(lane))) end
  if wait_list then
    check_wait_list(wait_list)
    expect(key('waits'), 'zset')
  end
  local destinations = {}
  for _, job in ipairs(args.jobs) do destinations[job.to or ''] = true end
  if destinations.scheduled or origin == scheduled_set then check_scheduled() end
  if destinations.scheduled and origin ~= scheduled_set or destinations.front or destinations.back then expect(queue, 'list') end
  run_effects('check')
end

-- How far the list's entries have moved since they were seen, and how many have been searched.
local shift, searched, MAX_SEARCHED = 0, 0, 5e6

-- Returns an entry's index in a list, or any true value if it is in the sorted set, and its bytes.
-- A list's entries move toward the right as others leave, and a little to the left as jobs are put back.
local function locate(job)
  local entry = job.entry
  if job.suspended_as then return call('HGET', suspended, job.suspended_as) == entry, entry end
  if is_placeholder(entry) then
    local place, original = find_original(origin, args.sorted, job.index - shift, entry)
    if place then return -place - 1, original end
  end
  if args.sorted then return call('ZSCORE', origin, entry), entry end
  local index = -job.index - 1 + shift
  if index < 0 and call('LINDEX', origin, index) == entry then return index, entry end
  searched = searched + job.index + MAX_ENTRIES
  local found = call('LPOS', origin, entry, 'RANK', -1, 'MAXLEN', job.index + MAX_ENTRIES)
  if not found then return nil end
  index = found - call('LLEN', origin)
  shift = index + job.index + 1
  return index, entry
end

-- The indexes from the front at which entries have left the queue itself, and how many have been put at its front.
local left_queue, returned = {}, 0

-- Writes a job to its destination. Returns its bytes there, if that is where it came from.
local function deliver(job, index, entry)
  local to = job.to
  -- A sorted set would merge the entry with an equal one.
  if to == 'scheduled' and origin ~= scheduled_set and call('ZSCORE', scheduled_set, entry) then to = 'back' end
  if to == 'scheduled' then
    local member = add_scheduled({{entry = entry, score = job.score, ref = job.ref, id_hash = job.id_hash, retry = job.retry}})
    return origin == scheduled_set and member
  elseif to == 'same' then
    call(args.sorted and 'ZADD' or 'LSET', origin, args.sorted and job.score or index, entry)
    if origin == queue and not args.sorted then note_rewritten(-index - 1, job.unread) end
    if lane and not wait_list and index == -1 then set_turn(lane, now_us()) end -- Its priority is the lane's.
    return entry
  elseif to then
    call(to == 'front' and 'RPUSH' or 'LPUSH', queue, entry)
    if to == 'front' then returned = returned + 1 end
  end
end

-- A suspended job is only ever changed or deleted.
local function take_suspended(job)
  if not job.to then return forget_suspended({job.suspended_as}) end
  call('HSET', suspended, job.suspended_as, job.replacement)
  if job.score then call('ZADD', timers, job.score, job.suspended_as) end
end

check_keys()
ignore_maxmemory()

local taken, is_taken, left_list, tried, lost_first, refusal = {}, {}, 0, 0, false, nil
for number, job in ipairs(args.jobs) do
  if searched > MAX_SEARCHED then break end
  tried = number
  local index, entry = locate(job)
  if index and job.suspended_as then
    take_suspended(job)
    taken[#taken + 1], is_taken[number] = number, true
  elseif index then
    local ok, stays = pcall(deliver, job, index, job.replacement or job.old_ref and without_label(entry, ref_of(entry)) or entry)
    if not ok then -- An ACL has refused the write. The jobs before this one are still seen through.
      refusal = type(stays) == 'table' and stays or redis.error_reply(stays)
      break
    end
    if args.sorted and stays ~= entry then call('ZREM', origin, entry) end
    if job.old_ref and job.old_ref ~= job.ref then remove_from_index({job.old_ref}) end
    if not args.sorted and not stays then
      call('LSET', origin, index, GONE)
      left_list, lost_first = left_list + 1, lost_first or index == -1
      if origin == queue then left_queue[left_list] = -index - 1 end
    end
    taken[#taken + 1], is_taken[number] = number, true
  end
end
if #taken == 0 then return refusal or reply({tried = tried}) end

if origin == scheduled_set then drop_unused_index() end
if left_list > 0 then -- LREM walks until it has met them all, so it starts from the nearer end.
  local from_left = args.jobs[taken[1]].index > call('LLEN', origin) / 2
  call('LREM', origin, from_left and left_list or -left_list, GONE)
end
if left_list > 0 and lane then left_lane(lane, left_list, lost_first) end
note_removed(left_queue)
note_returned(returned)
if args.tally then
  call('HINCRBY', key('tally'), args.tally, #taken)
  call('PEXPIRE', key('tally'), args.tally_ttl)
end
keep_effects_if(is_taken, args.conditions)
run_effects('apply')
run_effects('notify')
return refusal or reply({taken = taken, tried = tried})
