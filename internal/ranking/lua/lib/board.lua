-- A day's leaderboards. An update is {name, room, forgotten, names, seen, surplus}, where the
-- last three have an element for each of at most 1,000 leaders, or are absent if there is none.

local function check_board(day, update)
  if not update.names then return end
  expect(day .. ':' .. update.name, 'zset')
  expect(day .. ':' .. update.name .. ':seen', 'hash')
end

-- This is Space-Saving: a newcomer inherits the highest score that was ever evicted, so a
-- late leader gets in. ":seen" has what a name has earned since. What the recorders' own
-- tallies forgot could be anyone's, and is added to every score on reading.
local function merge_board(day, update, ttl)
  local name, names = update.name, update.names
  if not names then return end
  local board, seen = day .. ':' .. name, day .. ':' .. name .. ':seen'
  local evicted = tonumber(call('HGET', day, name .. ':evicted') or 0)
  local scores, counts = call('ZMSCORE', board, unpack(names)), call('HMGET', seen, unpack(names))
  local vacant = update.room - call('ZCARD', board)
  local new_scores, new_counts, n = {}, {}, 0
  for i, member in ipairs(names) do
    if not scores[i] then vacant = vacant - 1 end
    -- A newcomer with no surplus outranks nobody, and comes in only if there is room.
    if scores[i] or update.surplus[i] ~= 0 or vacant >= 0 then
      new_scores[n + 1], new_scores[n + 2] = whole((scores[i] or evicted) + update.surplus[i]), member
      new_counts[n + 1], new_counts[n + 2] = member, whole((counts[i] or 0) + update.seen[i])
      n = n + 2
    end
  end
  bulk('ZADD', board, new_scores)
  bulk('HSET', seen, new_counts)
  local over = call('ZCARD', board) - update.room
  if over > 0 then
    call('HSET', day, name .. ':evicted', call('ZRANGE', board, over - 1, over - 1, 'WITHSCORES')[2])
    bulk('HDEL', seen, call('ZRANGE', board, 0, over - 1))
    call('ZREMRANGEBYRANK', board, 0, over - 1)
  end
  call('HINCRBY', day, name .. ':forgotten', whole(update.forgotten))
  call('PEXPIRE', board, ttl)
  call('PEXPIRE', seen, ttl)
end
