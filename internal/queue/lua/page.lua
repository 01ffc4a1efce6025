-- Reads a page of a list, from the right, or of a sorted set (a companion, or '' for KEYS[1]).
-- A page ends early once it has MAX_BYTES.
--
-- A position in the queue counts the jobs ever taken from it, so it keeps its
-- meaning while workers drain it. Any other page may start after an anchor.
--
-- A list gives {the page's position, its index from the right, the position of the
-- end, entries in the order read}. A sorted set gives {its size, entries and scores}.
local name, sorted, size = arg(), arg() == '1', tonumber(arg())
local shelf = name == '' and queue or key(name)
local page, bytes, STEP = {}, 0, 4

local function add(values, first, last, direction)
  for i = first, last, direction do page[#page + 1], bytes = values[i], bytes + #values[i] end
end

if sorted then
  local anchor, score = arg(), arg()
  local rank = score ~= '' and call('ZRANK', shelf, anchor)
  local from = rank and rank + 1 or score ~= '' and call('ZCOUNT', shelf, '-inf', '(' .. score) or 0
  for at = from, from + size - 1, STEP do
    local values = call('ZRANGE', shelf, at, math.min(at + STEP, from + size) - 1, 'WITHSCORES')
    add(values, 1, #values, 1)
    if #values == 0 or bytes >= MAX_BYTES then break end
  end
  return {call('ZCARD', shelf), page}
end

local taken = name == '' and tonumber(call('HGET', key('state'), 'taken')) or 0
local index, length = math.max(0, arg() - taken), call('LLEN', shelf)

-- If the anchor has moved, look for it where entries leave. If it has left, so have those before it.
local anchor, from_left = arg() or '', arg() == '1'
if anchor ~= '' and index > 0 and call('LINDEX', shelf, -index) ~= anchor then
  local found = call('LPOS', shelf, anchor, 'RANK', -1, 'MAXLEN', index + MAX_ENTRIES)
  if found then
    index = length - found
  elseif name ~= 'dead' then
    index = 0
  end
end

-- Each read has to walk to its place, so reads are longer deep inside a long list.
local step = math.max(STEP, math.floor(math.min(index, length - index) / 2500))
local low, high = index, math.min(index + size, length)
while low < high and bytes < MAX_BYTES do
  local n = math.min(step, high - low)
  if from_left then
    add(call('LRANGE', shelf, -high, n - high - 1), 1, n, 1)
    high = high - n
  else
    add(call('LRANGE', shelf, -low - n, -low - 1), n, 1, -1)
    low = low + n
  end
end
if from_left then index = high end
return {taken + index, index, taken + length, page}
