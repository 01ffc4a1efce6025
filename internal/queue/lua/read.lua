-- Reads the entries that have arrived. It passes over plain jobs, and stops at the first page
-- with any that jobd has to look at. Under per_key that is every entry. arrive.lua takes that page on.
--
-- In:  source, rules, page_size
-- Out: now_us, waiting, more (entries are still unread), buried (the size of an oversized entry)
--      page: version, position, direction, numbers (of the entries in the page, unless they are its first ones in a row)
--      The entries are those to look at.
-- include: reading, owners, oversized

-- Passing over an entry is so cheap that one call takes several pages.
local MAX_PAGES = 8

expect(queue, 'list')
take_back_from_blocker(call_on('hash', 'HGET', key('state'), 'blocker'))
local p, length = reading_progress(), call('LLEN', queue)

-- Looks for the last entry that was read, first nearer the front, since an equal entry may follow it.
local function find_last_read()
  local expected = p.to - p.front - 1
  if expected < length and fingerprint(call('LINDEX', queue, -expected - 1)) == p.last then return expected end
  local nearer = min(expected, length)
  for i, entry in ipairs(read_run(queue, nearer - 1, min(nearer, MAX_ENTRIES), -1)) do
    if fingerprint(entry) == p.last then return nearer - i end
  end
  for i, entry in ipairs(read_run(queue, expected + 1, MAX_ENTRIES)) do
    if fingerprint(entry) == p.last then return expected + i end
  end
end

-- Other programs may have used RPUSH, LREM or DEL. Reading an entry twice does no harm.
local function follow_other_programs()
  if p.to == p.from and p.to <= p.front + length then return end
  local index = p.to > p.from and find_last_read()
  local moved = index and index - (p.to - p.front - 1)
  if moved == 0 then return end
  ignore_maxmemory()
  if not moved then
    local first_beyond = try_arrivals('ZRANGE', '(' .. whole(p.front + length), '+inf', 'BYSCORE', 'LIMIT', 0, 1)[1]
    try_arrivals('ZREMRANGEBYSCORE', '(' .. whole(p.front + length), '+inf')
    if first_beyond and length > 0 then try_arrivals('ZADD', whole(p.front + length), first_beyond) end
    p.from, p.to = p.front, p.front
    save_progress()
  elseif moved > 0 then
    note_returned(moved)
  else
    note_taken(-moved)
  end
end

local out, chosen = {now_us = now_us()}, {}

-- Chooses the entries to look at, from the page's first. Changing an entry takes a walk to
-- its place, so a page is shorter deep inside a long list.
local function choose(entries, first, index, direction)
  local depth, numbers = min(index, length - index), {}
  local size = min(args.page_size, max(100, floor(1e8 / (depth + 1))))
  local all = args.rules
  for i = first, min(#entries, first + size - 1) do
    if all or needs_reading(entries[i]) then numbers[#numbers + 1], chosen[#chosen + 1] = i - first + 1, entries[i] end
  end
  out.page = {version = p.version, position = p.front + index, direction = direction, numbers = numbers[#numbers] > #numbers and numbers or nil}
end

local function read_for_lanes()
  local entries, oversized_bytes = read_front(queue, args.page_size)
  if oversized_bytes then bury_oversized(oversized_bytes) end
  if #entries > 0 then choose(entries, 1, 0, 1) end
  out.buried = oversized_bytes
end

local function read_unread()
  local index, direction = next_unread(p)
  local unread, passed, last = direction == -1 and index + 1 or length - index, 0, nil
  for _ = 1, MAX_PAGES do
    local wanted = min(unread - passed, MAX_ENTRIES)
    local entries = read_run(queue, index + direction * passed, wanted, direction)
    local first = first_to_read(entries, 1, #entries)
    local plain = first and first - 1 or #entries
    passed, last = passed + plain, entries[plain] or last
    if first then choose(entries, first, index + direction * passed, direction) end
    if plain < MAX_ENTRIES then break end
  end
  if passed == 0 then return end
  ignore_maxmemory()
  mark_read(p, passed, direction)
  if direction == -1 then return save_with_fingerprint() end
  p.last = fingerprint(last)
  save_progress()
end

if args.rules then
  read_for_lanes()
else
  follow_other_programs()
  read_unread()
end
out.waiting = call('LLEN', queue)
out.more = has_unread(p, out.waiting)
return reply(out, chosen)
