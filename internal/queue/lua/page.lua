-- Reads a page of a list, from the right, or of a sorted set (a companion, or '' for KEYS[1]).
-- A page ends early once it has MAX_BYTES.
--
-- A position in the queue counts the jobs ever taken from it, so it keeps its
-- meaning while workers drain it. A negative one counts from the end. Any other page
-- may start after an anchor.
--
-- A list gives {the page's position, its index from the right, the position of the
-- end, entries in the order read}. A sorted set gives {its size, the page's rank,
-- entries and scores}. An oversized entry is given as its stand-in.
local name, sorted, size = arg(), arg() == '1', tonumber(arg())
local shelf = name == '' and queue or key(name)
local page, bytes, STEP = {}, 0, 4
expect(shelf, sorted and 'zset' or 'list')

local function add(entry)
  page[#page + 1], bytes = shown(entry), bytes + #entry
end

if sorted then
  local anchor, score, seen_at = arg(), arg(), tonumber(arg())
  local rank = score ~= '' and (call('ZRANK', shelf, anchor) or is_stand_in(anchor) and find_original(shelf, true, seen_at, anchor))
  local from = rank and rank + 1 or score ~= '' and call('ZCOUNT', shelf, '-inf', '(' .. score) or 0
  local at, step = from, 1
  while at < from + size and bytes < MAX_BYTES do
    local values = call('ZRANGE', shelf, at, math.min(at + step, from + size) - 1, 'WITHSCORES')
    if #values == 0 then break end
    for i = 1, #values, 2 do
      if bytes >= MAX_BYTES then break end
      add(values[i])
      page[#page + 1] = values[i + 1]
    end
    at, step = at + step, STEP
  end
  return {call('ZCARD', shelf), from, page}
end

local taken = name == '' and tonumber(call('HGET', key('state'), 'taken')) or 0
local position, length = tonumber(arg()), call('LLEN', shelf)
local index = math.max(0, position < 0 and length + position or position - taken)

-- If the anchor has moved, look for it where entries leave. If it has left, so have those before it.
local anchor, from_left = arg() or '', arg() == '1'
if anchor ~= '' and index > 0 and call('LINDEX', shelf, -index) ~= anchor then
  local place
  if is_stand_in(anchor) then
    place = find_original(shelf, false, index - 1, anchor)
  else
    local found = call('LPOS', shelf, anchor, 'RANK', -1, 'MAXLEN', index + MAX_ENTRIES)
    place = found and length - found - 1
  end
  if place then
    index = place + 1
  elseif name ~= 'dead' then
    index = 0
  end
end

-- Each read has to walk to its place, so reads grow longer deep inside a long list.
local step, longest = 1, math.max(STEP, math.floor(math.min(index, length - index) / 2500))
local low, high = index, math.min(index + size, length)
while low < high and bytes < MAX_BYTES do
  local n = math.min(step, high - low)
  local values = from_left and call('LRANGE', shelf, -high, n - high - 1) or call('LRANGE', shelf, -low - n, -low - 1)
  for i = 1, n do
    if bytes >= MAX_BYTES then break end
    add(values[from_left and i or n + 1 - i])
    if from_left then high = high - 1 else low = low + 1 end
  end
  step = math.min(4 * step, longest)
end
if from_left then index = high end
return {taken + index, index, taken + length, page}
