-- How far the queue has been read. Each entry is read once after it arrives, so that its
-- fields take effect however far from the front it is.
--
-- An entry's position is its index from the front plus the position of the front, which
-- is the state's field "taken" less its field "returned". The field "read" holds:
--
--   from, to  the entries from the one position up to the other have been read. Those
--             before were put at the front since, and those after have been pushed since
--   version   how many pages arrive.lua has changed
--   last      a fingerprint of the entry before `to`, which shows whether other programs have moved it
--
-- The sorted set "arrivals" dates the entries that have been read. A member is a microsecond,
-- and its score is the position before which the entries had arrived by then.
-- include: lists
local PROGRESS_FIELDS, loaded_progress = {'taken', 'returned', 'read'}, nil

local function load_progress(taken, returned, read)
  local from, to, version, last = match(read or '', '^(%S+) (%S+) (%d+) (%S+)$')
  local p = {front = (tonumber(taken) or 0) - (tonumber(returned) or 0), version = tonumber(version) or 0, last = last or '-'}
  p.from = max(tonumber(from) or p.front, p.front)
  p.to = max(tonumber(to) or p.front, p.from)
  loaded_progress = p
  return p
end

local function progress()
  return loaded_progress or load_progress(unpack(call_on('hash', 'HMGET', key('state'), unpack(PROGRESS_FIELDS))))
end

local function fingerprint(entry)
  return entry and sub(redis.sha1hex(#entry .. sub(entry, 1, 256) .. sub(entry, -256)), 1, 12) or '-'
end

-- A bad key costs jobs their dates, and nothing else.
local function try_arrivals(command, ...)
  local result = redis.pcall(command, key('arrivals'), ...)
  return type(result) == 'table' and not result.err and result or {}
end

local function forget_arrivals_before(position)
  try_arrivals('ZREMRANGEBYSCORE', '-inf', whole(position))
end

-- When some entries arrived, from an index on. Each date is for the entries up to a number, which
-- counts on from `before`. It is missing for those that have not been read.
local function date_entries(index, count, before)
  local p = progress()
  local first, last = p.front + index, min(p.front + index + count, p.to)
  local from = max(p.from, first)
  if last <= from then return nil end
  local dates, after = {{through = before + from - first}}, '(' .. whole(from)
  local marks = try_arrivals('ZRANGE', after, '+inf', 'BYSCORE', 'LIMIT', '0', '1', 'WITHSCORES')
  if from == p.front then p.first_mark = tonumber(marks[2]) end
  if marks[2] and tonumber(marks[2]) < last then
    marks = try_arrivals('ZRANGE', after, '+inf', 'BYSCORE', 'LIMIT', 0, 2 * count, 'WITHSCORES')
  end
  for i = 1, #marks, 2 do
    dates[#dates + 1] = {through = before + min(last, marks[i + 1]) - first, at_us = tonumber(marks[i])}
    if tonumber(marks[i + 1]) >= last then break end
  end
  return dates
end

-- Records that some entries have left at the front.
local function note_taken(count)
  local p = progress()
  call('HINCRBY', key('state'), 'taken', whole(count))
  if p.to > p.front and (p.first_mark or p.front) <= p.front + count then forget_arrivals_before(p.front + count) end
  p.front, p.first_mark = p.front + count, nil
  p.from, p.to = max(p.from, p.front), max(p.to, p.front)
end

-- The priority of an entry that jobd has encoded. That comes first, after any stamps.
local function priority_of(entry)
  local third, fourth = byte(entry, 3, 4)
  if not (third == 112 and fourth == 114 or third == 106) then return 0 end -- It begins with neither "pr nor "j.
  local head = sub(entry, 1, 32)
  if sub(head, 1, 9) == '{"jobd":{' then
    head = sub(entry, 1, 2048):gsub('"jobd":{"%l+":"[^"]*"},', ''):gsub('{"jobd":{"%l+":"[^"]*","entry":', '')
  end
  return tonumber(match(head, '^{"priority":(%-?%d+)')) or 0
end

-- Whether an entry may have a field that takes effect on arrival. A payload can look like that too.
-- A search halts wherever its first byte is, so those that always run begin with a rare one.
local function mentions_field(text)
  return find(text, 'y"', 1, true) and (find(text, 'priority"', 1, true) or find(text, 'delay"', 1, true))
    or find(text, 'bounce"', 1, true) or find(text, 'que"', 1, true) and find(text, 'unique"', 1, true)
    or find(text, '_at"', 1, true) and find(text, 'un_at"', 1, true) or find(text, '_in"', 1, true) and find(text, 'pires_in"', 1, true)
    or find(text, 'ldren"', 1, true) or find(text, 'gnal"', 1, true)
end

local function needs_reading(entry)
  if #entry >= MAX_BYTES and oversized(entry) or not mentions_field(entry) then return false end
  local _, at = find(entry, 'jobd":{"read":true', -400, true)
  if not at or byte(entry, at - 18) ~= 34 then return true end
  -- Only the entry's own last member counts, and not one that its payload quotes.
  local is_last = find(entry, '}', at, true) == #entry - 1 and byte(entry, -1) == 125 and not find(entry, '{', at, true)
  return not is_last or priority_of(entry) ~= 0 -- A job with a priority belongs in a lane.
end

-- The number of the first entry from one number to another that jobd has to look at, or nil.
local function first_to_read(entries, from, to)
  for i = from, to do
    if needs_reading(entries[i]) then return i end
  end
end
