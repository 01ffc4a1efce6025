-- Reads a page of a list, from the right, or of a sorted set (a companion, or '' for KEYS[1]).
--
-- A position in the queue counts the jobs ever taken from it, so it keeps its
-- meaning while workers drain it. A sorted set's page starts after an anchor.
--
-- A list gives {the page's position, its index from the right, the position of the end, entries}.
-- A sorted set gives {its size, entries and scores}.
local name, sorted, size = arg(), arg() == '1', tonumber(arg())
local shelf = name == '' and queue or key(name)

if sorted then
  local anchor, score = arg(), arg()
  local rank = score ~= '' and call('ZRANK', shelf, anchor)
  local from = rank and rank + 1 or score ~= '' and call('ZCOUNT', shelf, '-inf', '(' .. score) or 0
  return {call('ZCARD', shelf), call('ZRANGE', shelf, from, from + size - 1, 'WITHSCORES')}
end

local taken = name == '' and tonumber(call('HGET', key('state'), 'taken')) or 0
local index = math.max(0, arg() - taken)
return {taken + index, index, taken + call('LLEN', shelf), call('LRANGE', shelf, -index - size, -index - 1)}
