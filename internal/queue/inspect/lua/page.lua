-- Reads a page of a list, from the right, or of a sorted set, from the lowest score.
-- A page ends early once it has MAX_BYTES.
--
-- A position in the queue counts the jobs ever taken from it, so it keeps its meaning
-- while workers drain it. In any other list it is the index from the right.
--
-- In:  name (a companion, or '' for KEYS[1]), sorted, size
--      position (a negative one counts from the end), from_left (reads the page backwards)
--      anchor (an entry that the page starts after), anchor_score, anchor_rank
--      min, max (the only scores to read), needles
-- Out: position, index (from the right, or the rank), finish (the position of the end), scores, dates
--      The entries are the page, with a placeholder for each that is oversized, and '' for most that cannot match.
-- include: placeholder, sieve, progress
local source = args.name == '' and queue or key(args.name)
local page, bytes, STEP = {}, 0, 4

-- The next page starts after the last entry that stays. So an entry is left blank only if
-- the one after it cannot match either.
local count, last_may_match = 0, true
local function add(entry)
  local size, matches = #entry, may_match(entry)
  if not matches and not last_may_match then page[count] = '' end
  count, bytes, last_may_match = count + 1, bytes + size, matches
  if size > MAX_BYTES then entry, last_may_match = or_placeholder(entry), true end
  page[count] = entry
end

-- The rank after the anchor or, if that has left, the first rank with its score.
local function rank_after(anchor)
  local rank = call('ZRANK', source, anchor) or is_placeholder(anchor) and find_original(source, true, args.anchor_rank, anchor)
  return rank and rank + 1 or call('ZCOUNT', source, '-inf', '(' .. args.anchor_score)
end

local function read_sorted()
  local length = call_on('zset', 'ZCARD', source)
  local from = args.anchor_score and rank_after(args.anchor or '') or 0
  if args.max then
    length = call('ZCOUNT', source, '-inf', args.max)
    from = max(from, length - call('ZCOUNT', source, args.min, args.max))
  end
  local at, stop, step, scores = from, min(from + args.size, length), 1, {}
  while at < stop and bytes < MAX_BYTES do
    local values = call('ZRANGE', source, at, min(at + step, stop) - 1, 'WITHSCORES')
    for i = 1, #values, 2 do
      if bytes >= MAX_BYTES then break end
      add(values[i])
      scores[count] = values[i + 1]
    end
    at, step = at + step, STEP
  end
  return {position = from, index = from, finish = length, scores = scores[1] and scores}
end

-- If the anchor has moved, this looks for it where entries leave. If it has left, so have
-- those before it, except in the dead list, which entries leave at any place.
local function index_after(anchor, index, length)
  if index == 0 or call('LINDEX', source, -index) == anchor then return index end
  local place
  if is_placeholder(anchor) then
    place = find_original(source, false, index - 1, anchor)
  else
    local found = call('LPOS', source, anchor, 'RANK', -1, 'MAXLEN', index + MAX_ENTRIES)
    place = found and length - found - 1
  end
  return place and place + 1 or args.name == 'dead' and index or 0
end

local function read_list()
  local length, from_left = call_on('list', 'LLEN', source), args.from_left
  local taken = args.name == '' and tonumber(call_on('hash', 'HGET', key('state'), 'taken')) or 0
  local index = max(0, args.position < 0 and length + args.position or args.position - taken)
  if args.anchor then index = index_after(args.anchor, index, length) end

  -- Each read has to walk to its place, so reads grow longer deep inside a long list.
  local step, longest = 1, max(STEP, floor(min(index, length - index) / 2500))
  local low, high = index, min(index + args.size, length)
  while low < high and bytes < MAX_BYTES do
    local n = min(step, high - low)
    local values = from_left and call('LRANGE', source, -high, n - high - 1) or call('LRANGE', source, -low - n, -low - 1)
    for i = 1, n do
      if bytes >= MAX_BYTES then break end
      add(values[from_left and i or n + 1 - i])
      if from_left then high = high - 1 else low = low + 1 end
    end
    step = min(4 * step, longest)
  end
  if from_left then index = high end
  return {position = taken + index, index = index, finish = taken + length, dates = args.name == '' and date_entries(index, count, 0) or nil}
end

return reply(args.sorted and read_sorted() or read_list(), page)
