-- Reads a page of a list, from the right, or of a sorted set (a companion, or '' for KEYS[1]).
--
-- A position in the queue counts the jobs ever taken from it, so it keeps its
-- meaning while workers drain it. Any other page may start after an anchor.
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

-- If the anchor has moved, look for it where entries leave. If it has left, so have those before it.
local anchor = arg() or ''
if anchor ~= '' and index > 0 and call('LINDEX', shelf, -index) ~= anchor then
  local found = call('LPOS', shelf, anchor, 'RANK', -1, 'MAXLEN', index + MAX_ENTRIES)
  if found then
    index = call('LLEN', shelf) - found
  elseif name ~= 'dead' then
    index = 0
  end
end
return {taken + index, index, taken + call('LLEN', shelf), call('LRANGE', shelf, -index - size, -index - 1)}
