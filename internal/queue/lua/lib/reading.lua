-- What read.lua and arrive.lua share: the next page to read, and marking it as read.
-- include: positions

-- A fingerprint of some entries, by which arrive.lua tells that they are what read.lua showed.
-- Joining them costs by the byte and a checksum by the call, so a large entry has its own.
local function digest(entries)
  local parts = entries
  for i = 1, #entries do
    if #entries[i] > 512 then
      if parts == entries then parts = {unpack(entries)} end
      parts[i] = redis.sha1hex(entries[i])
    end
  end
  return #entries .. ' ' .. redis.sha1hex(table.concat(parts, GONE))
end

-- Under per_key every job has to leave for a lane, so none counts as read.
local function reading_progress()
  local p = progress()
  if args.rules then p.from, p.to = p.front, p.front end
  return p
end

-- The index of the next entry to read, and the direction in which the unread ones follow it.
-- That is the order in which they came, at the front as well.
local function next_unread(p)
  if p.from > p.front then return p.from - p.front - 1, -1 end
  return p.to - p.front, 1
end

-- Dates the entries before a position that have no date yet. A mark replaces the one before
-- it if they are closer than a 200th of the backlog's age, so that there are a few thousand at most.
local function date_arrivals(position)
  local oldest, newest = try_arrivals('ZRANGE', 0, 0)[1], try_arrivals('ZRANGE', -1, -1, 'WITHSCORES')
  if oldest and tonumber(newest[2]) >= position then return end
  if oldest and newest[1] ~= oldest then
    local span = 2 ^ floor(math.log(max(2e5, (now_us() - oldest) / 200)) / math.log(2))
    if floor(newest[1] / span) == floor(now_us() / span) then try_arrivals('ZREM', newest[1]) end
  end
  try_arrivals('ZADD', whole(position), whole(now_us()))
end

-- Counts the next entries as read. Those at the front are younger than those behind them.
local function mark_read(p, count, direction)
  if count == 0 or args.rules then return end
  if direction == -1 then
    try_arrivals('ZADD', whole(p.from), whole(now_us() - 1))
    p.from = p.from - count
  else
    p.to = p.to + count
    date_arrivals(p.to)
  end
end

local function has_unread(p, length)
  return p.from > p.front or p.to < p.front + length
end
