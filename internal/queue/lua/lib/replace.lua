-- A job with a debounce name replaces the one before it. Its `debounce` has:
--
--   name, ref, since, ttl  for the marker
--   overdue                true if debounce_max has passed
--   new_place              true if it is not to take the old job's place
--   old                    the job to remove, if there is one: what remove_scheduled takes, with its
--                          key and priority, the wait_lists that it may be in, and how deep to search
--
-- An old job that is not found ends when it is claimed, so the search may be bounded.
-- include: debounce, scheduled, waits

local function lane_of(old)
  return lane_for(args.rules and old.key or '', old.priority)
end

local function check_replace(debounce)
  local marker = call_on('string', 'GET', debounce_prefix.latest .. debounce.name)
  if marker then
    debounce.previous = match(marker, '^%S+')
    expect(debounce_prefix.replaced .. debounce.name, 'hash')
  end
  if not debounce.old then return end
  check_scheduled()
  expect(key('blocked'), 'zset')
  expect(key('waits'), 'zset')
  check_lane(lane_of(debounce.old))
  for _, name in ipairs(debounce.old.wait_lists) do check_wait_list(name) end
end

-- An entry's index from the front, if it is near either end of a list.
local function search(list, old)
  local length = call('LLEN', list)
  local found = length > 0 and call('LPOS', list, old.job.entry, 'MAXLEN', old.depth)
    or length > old.depth and call('LPOS', list, old.job.entry, 'RANK', -1, 'MAXLEN', MAX_ENTRIES)
  return found and length - 1 - found
end

local function remove_from_lane(lane, old, index)
  if not index then return false end
  call('LREM', lane_list(lane), index < MAX_ENTRIES and -1 or 1, old.job.entry)
  left_lane(lane, 1, index == 0)
  return true
end

-- Removes the job before this one. An index in the queue itself is only added to `leaving`.
-- `to` is where the new job is bound: 'later', a lane to fill, or nil for its place in the queue.
-- Returns whether the old job was found, and whether the new one has taken its place, which it
-- does so that a stream of pushes cannot starve it.
local function remove_old(debounce, entry, to, leaving)
  local old = debounce.old
  if remove_scheduled(old.job) or call('ZREM', key('blocked'), old.job.entry) == 1 then return true end
  for _, name in ipairs(old.wait_lists) do
    if remove_from_lane(wait_lane(name), old, search(lane_list(wait_lane(name)), old)) then return true end
  end

  local lane = lane_of(old)
  local index = search(lane_list(lane), old)
  if index and not debounce.new_place and type(to) == 'table' and lane == to.name and not rule_for(key_of(lane)).ordered then
    call('LSET', lane_list(lane), whole(-index - 1), entry)
    return true, true
  end
  if remove_from_lane(lane, old, index) then return true end

  index = search(queue, old)
  if index and not debounce.new_place and not to then
    call('LSET', queue, whole(-index - 1), entry)
    return true, true
  end
  leaving[#leaving + 1] = index or nil
  return index ~= false
end

-- Makes a job the latest of its name. It takes and returns what remove_old does.
local function replace(debounce, entry, to, leaving)
  local name, previous, ttl = debounce.name, debounce.previous, text_of(debounce.ttl)
  call('SET', debounce_prefix.latest .. name, debounce.ref .. ' ' .. text_of(debounce.since), 'PX', ttl)
  call('SET', debounce_prefix.copy .. name, entry, 'PX', ttl)
  local found, in_its_place
  if debounce.old then found, in_its_place = remove_old(debounce, entry, to, leaving) end
  if previous then
    local replaced, is_gone = debounce_prefix.replaced .. name, found and previous == debounce.old.job.ref
    if not is_gone and previous ~= debounce.ref then call('HSET', replaced, previous, '') end
    call('PEXPIRE', replaced, ttl)
  end
  return found, in_its_place
end
