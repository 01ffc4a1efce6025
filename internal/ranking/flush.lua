-- Adds one recorder's sums to a queue's history and to one day's rankings.
--
-- KEYS[2] never exists, and is the start of every key's name. ARGV is the recorder,
-- the call's number and how long to remember it; the rings; and maybe a day.
-- No list is longer than 1,000 pairs, which unpack can take.
local base, call = KEYS[2], redis.call
local read = 0

local function arg()
  read = read + 1
  return ARGV[read]
end

-- Skips a count and that many values, and returns where they begin and end.
local function section()
  local size = tonumber(arg())
  read = read + size
  return read - size + 1, read
end

local marker, number, remember = base .. 'flush:' .. arg(), arg(), arg()
if tonumber(call('GET', marker) or 0) >= tonumber(number) then
  return 0
end
call('DEL', base) -- a full Redis refuses a script only if its first write needs memory
call('SET', marker, number, 'PX', remember) -- first, so that a call that fails halfway is not repeated

for _ = 1, tonumber(arg()) do
  local ring, span, steps = base .. arg(), arg(), tonumber(arg())
  for _ = 1, steps do
    local field, at = arg(), tonumber(arg())
    local first, last = section()
    local step = cjson.decode(call('HGET', ring, field) or '{"at":0}')
    if step.at < at then
      step = {at = at}
    end
    if step.at == at then
      for i = first, last, 2 do
        step[ARGV[i]] = (step[ARGV[i]] or 0) + ARGV[i + 1]
      end
      call('HSET', ring, field, cjson.encode(step))
      call('PEXPIRE', ring, span)
    end
  end
end
if read == #ARGV then
  return 1
end

local day = base .. arg()
local ttl, slow_room = (arg() - call('TIME')[1]) * 1000, arg()
local first, last = section()
for i = first, last, 2 do
  call('HINCRBY', day, ARGV[i], ARGV[i + 1])
end
call('PEXPIRE', day, ttl)

local slowest = day .. ':slowest'
call('ZADD', slowest, unpack(ARGV, section()))
call('ZREMRANGEBYRANK', slowest, 0, -1 - slow_room)
call('PEXPIRE', slowest, ttl)

local function whole(n)
  return string.format('%d', n)
end

-- Space-Saving: a newcomer inherits the highest score that was ever evicted, so a late
-- leader gets in. ":seen" has what a name has earned since. What the recorders' own
-- tallies forgot could be anyone's, and is added to every score on reading.
local function merge(name, room, forgotten, from, to)
  local board, seen = day .. ':' .. name, day .. ':' .. name .. ':seen'
  local names = {}
  for i = from, to, 3 do
    names[#names + 1] = ARGV[i]
  end
  if #names == 0 then
    return
  end
  local evicted = tonumber(call('HGET', day, name .. ':evicted') or 0)
  local scores, counts = call('ZMSCORE', board, unpack(names)), call('HMGET', seen, unpack(names))
  local vacant = room - call('ZCARD', board)
  local new_scores, new_counts, n = {}, {}, 0
  for k, member in ipairs(names) do
    local count, surplus = ARGV[from + 3 * k - 2], ARGV[from + 3 * k - 1]
    if not scores[k] then
      vacant = vacant - 1
    end
    -- A newcomer with no surplus outranks nobody, and comes in only if there is room.
    if scores[k] or surplus ~= '0' or vacant >= 0 then
      new_scores[n + 1], new_scores[n + 2] = whole((scores[k] or evicted) + surplus), member
      new_counts[n + 1], new_counts[n + 2] = member, counts[k] and whole(counts[k] + count) or count
      n = n + 2
    end
  end
  if n > 0 then
    call('ZADD', board, unpack(new_scores))
    call('HSET', seen, unpack(new_counts))
  end
  local over = call('ZCARD', board) - room
  if over > 0 then
    call('HSET', day, name .. ':evicted', call('ZRANGE', board, over - 1, over - 1, 'WITHSCORES')[2])
    call('HDEL', seen, unpack(call('ZRANGE', board, 0, over - 1)))
    call('ZREMRANGEBYRANK', board, 0, over - 1)
  end
  call('HINCRBY', day, name .. ':forgotten', forgotten)
  call('PEXPIRE', board, ttl)
  call('PEXPIRE', seen, ttl)
end

while read < #ARGV do
  merge(arg(), arg(), arg(), section())
end
return 1
