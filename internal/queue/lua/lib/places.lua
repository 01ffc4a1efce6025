-- The order of a wait list. A parked entry ends with its place, which is the microsecond at
-- which the job was first claimed, less an allowance for its priority. So equals wait in the
-- order in which they left the queue, whichever instance parks them first.
-- A wait list NAME has two parts:
--
--   held:\255NAME      list        the parked jobs. No key starts with that byte, and as a lane
--                                  the list is counted, listed and emptied like any other
--   waiting-keys:NAME  sorted set  the serial keys whose first job waits in its own lane, by place
-- include: lanes

local function wait_lane(name)
  return '\255' .. name
end

local function place_of(entry)
  return tonumber(match(sub(entry, -32), '"place":(%d+)}}$')) or 0
end

-- The first waiting key and its place, if there is one.
local function first_waiting_key(name)
  local first = call_on('zset', 'ZRANGE', key('waiting-keys:' .. name), '0', '0', 'WITHSCORES')
  return first[1], tonumber(first[2])
end

-- Whether a job with this place has to let others go first.
local function has_earlier_waiter(name, place)
  local entry = call_on('list', 'LINDEX', lane_list(wait_lane(name)), '-1')
  if entry and place_of(entry) < place then return true end
  local _, key_place = first_waiting_key(name)
  return key_place ~= nil and key_place < place
end

-- The index just behind the jobs at a list's front that have an earlier place than this.
local function index_behind_earlier(list, place)
  local passed, bytes = 0, 0
  while passed < MAX_ENTRIES and bytes < MAX_BYTES do
    local entry = call('LINDEX', list, -passed - 1) or ''
    local other = place_of(entry)
    if other == 0 or other >= place then break end
    passed, bytes = passed + 1, bytes + #entry
  end
  return -passed - 1
end

-- The place before which a job belongs too deep in a list to be sorted in from the back.
local function deepest_place(list)
  return place_of(call('LINDEX', list, MAX_ENTRIES) or '')
end

-- Sorts jobs into a list by their place, among the entries that are near one of its ends.
local function merge_by_place(list, jobs, at_front)
  local function inner_first(a, b)
    if at_front then return a.place > b.place end
    return a.place < b.place
  end
  table.sort(jobs, inner_first)
  local innermost, passed, bytes = jobs[1], 0, 0
  while passed < MAX_ENTRIES and bytes < MAX_BYTES do
    local entry = call('LINDEX', list, at_front and -passed - 1 or passed)
    local other = entry and {entry = entry, place = place_of(entry)}
    if not other or not inner_first(innermost, other) then break end
    jobs[#jobs + 1], passed, bytes = other, passed + 1, bytes + #entry
  end
  if passed > 0 then
    table.sort(jobs, inner_first)
    call('LTRIM', list, at_front and 0 or passed, at_front and -passed - 1 or -1)
  end
  local entries = {}
  for i, job in ipairs(jobs) do entries[i] = job.entry end
  bulk(at_front and 'RPUSH' or 'LPUSH', list, entries)
end

-- The index and the entry of the job with this place, if the list has it.
local function find_place(list, place)
  local low, high = 1, call('LLEN', list)
  while low <= high do
    local middle = low == 1 and 1 or floor((low + high) / 2) -- Jobs mostly expire in order.
    local entry = call('LINDEX', list, -middle)
    if place_of(entry) == place then return -middle, entry end
    if place_of(entry) < place then low = middle + 1 else high = middle - 1 end
  end
end
