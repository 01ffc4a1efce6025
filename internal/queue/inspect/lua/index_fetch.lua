-- Fetches scheduled entries by their refs, until it has read a batch.
--
-- In:  shared, refs
-- Out: scores (for each ref that it got through, its score in the index, or '' if it has left)
--      The entries are those of the same refs, with '' for each that was not found.
-- include: lists, scheduled
local reads, bytes = 0, 0

local function entry_at(rank)
  local entry = call('ZRANGE', scheduled_set, whole(rank), whole(rank))[1]
  reads, bytes = reads + 1, bytes + #entry
  return entry
end

-- Lua's own comparison follows the server's locale, and a sorted set's does not.
local function sorts_before(entry, text)
  for i = 1, #text do
    local a, b = byte(entry, i) or -1, byte(text, i)
    if a ~= b then return a < b end
  end
  return false
end

-- The first rank, from low and below high, whose entry does not sort before the text.
local function search(low, high, text)
  while low < high do
    local middle = floor((low + high) / 2)
    local entry = entry_at(middle)
    local before
    if sub(entry, 1, #LABEL) == LABEL then
      before = sorts_before(sub(entry, #LABEL + 1, #text), sub(text, #LABEL + 1))
    else
      before = sorts_before(entry, text)
    end
    if before then low = middle + 1 else high = middle end
  end
  return low
end

-- Reads through a few ranks. More than a crowd are another program's, and are left to the caller.
local function read_through(low, high, ref)
  local most_bytes = bytes + 4 * MAX_BYTES
  for rank = low, min(high, low + 2 * CROWD) - 1 do
    local entry = entry_at(rank)
    if find(entry, ref, -400, true) and ref_of(entry) == ref then return entry end
    if bytes > most_bytes then return nil end
  end
end

local function fetch(ref, score)
  local low = call('ZCOUNT', scheduled_set, '-inf', '(' .. score)
  local high = low + call('ZCOUNT', scheduled_set, score, score)
  if high - low <= CROWD then return read_through(low, high, ref) end

  local label = label_of(ref)
  local rank = search(low, high, label)
  local entry = rank < high and entry_at(rank)
  if entry and sub(entry, 1, #label) == label then return entry end
  -- The entries that came before the crowd have no label, and lie on both sides of it.
  return read_through(low, search(low, rank, LABEL), ref) or read_through(search(rank, high, LABEL .. '\255'), high, ref)
end

local scores, entries = {}, {}
for i, ref in ipairs(args.refs) do
  if reads >= MAX_ENTRIES or bytes >= MAX_BYTES then break end
  local score = call('ZSCORE', index_times, ref)
  local entry = score and fetch(ref, score)
  scores[i], entries[i] = score or '', entry and not oversized(entry) and entry or ''
end
return reply({scores = scores}, entries)
