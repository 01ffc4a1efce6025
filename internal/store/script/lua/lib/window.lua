-- The sliding window behind every rate: at most `limit` admissions in any `length` of time.
-- A sorted set has a member for each admission, scored by its time. Lengths and times in
-- these functions are microseconds.

-- A window with more old admissions than this forgets them over several calls.
local MAX_FORGOTTEN = 5000

-- Formatting a number is dear, and the windows of one call need the same few.
local window_scores = {[1] = {}, [1e6] = {}}
local function window_score(window, us)
  local known = window_scores[window.unit]
  known[us] = known[us] or (window.unit == 1 and whole(us) or format('%.6f', us / 1e6))
  return known[us]
end

-- Forgets the admissions that have left the window, which a full Redis allows, and returns the
-- window. Its `room` is how many more it admits now, and is negative after a limit was lowered.
-- Scores are microseconds, or Unix seconds if in_seconds is set.
local function open_window(set, limit, length, in_seconds)
  local window = {set = set, limit = limit, length = length, unit = in_seconds and 1e6 or 1, room = 0}
  local start, count, left_over = window_score(window, now_us() - length), call_on('zset', 'ZCARD', set), 0
  if count > MAX_FORGOTTEN then left_over = call('ZCOUNT', set, '-inf', start) - MAX_FORGOTTEN end
  local forgotten = left_over > 0 and call('ZREMRANGEBYRANK', set, 0, MAX_FORGOTTEN - 1) or call('ZREMRANGEBYSCORE', set, '-inf', start)
  window.room = limit - count + forgotten + max(0, left_over)
  return window
end

-- Records an admission for each of the unique tokens. The caller has made sure of the room.
local function admit_to_window(window, tokens)
  if #tokens == 0 then return end
  local members, score, ttl = {}, window_score(window, now_us()), math.ceil(window.length / 1000) + 1
  for i = 1, #tokens do members[2 * i - 1], members[2 * i] = score, tokens[i] end
  bulk('ZADD', window.set, members)
  -- A set in seconds is shared with other programs, and one of them may need it for longer.
  if window.unit == 1 or call('PTTL', window.set) < ttl then call('PEXPIRE', window.set, whole(ttl)) end
  window.room = window.room - #tokens
end

-- When a window without room has some again. Admissions in the future are from before
-- Redis's clock stepped back, and count as having happened now.
local function window_frees_at(window)
  local now, score = now_us(), window_score(window, now_us())
  local future, members = call('ZRANGE', window.set, '(' .. score, '+inf', 'BYSCORE', 'LIMIT', 0, MAX_ENTRIES), {}
  for i, token in ipairs(future) do members[2 * i - 1], members[2 * i] = score, token end
  bulk('ZADD', window.set, members)
  if #future == MAX_ENTRIES then return now + 1 end -- The next call goes on with the rest.
  local oldest = call('ZRANGE', window.set, -window.limit, -window.limit, 'WITHSCORES')[2]
  return max(now + 1, math.ceil(oldest * window.unit) + window.length)
end
