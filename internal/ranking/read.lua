-- Reads one day at one moment. ARGV is the date, how many slow runs, and the boards.
-- Returns the totals, the slowest runs, and each board's scores and counts.
local day, call = KEYS[2] .. ARGV[1], redis.call
local reply = {call('HGETALL', day), call('ZRANGE', day .. ':slowest', 0, ARGV[2] - 1, 'REV')}
for i = 3, #ARGV do
  local board = day .. ':' .. ARGV[i]
  reply[#reply + 1] = call('ZRANGE', board, 0, -1, 'WITHSCORES')
  reply[#reply + 1] = call('HGETALL', board .. ':seen')
end
return reply
