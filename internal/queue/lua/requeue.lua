-- Moves chosen entries from the dead list to the queue. Each comes with its
-- position from the right when it was read, oldest first; entries may since have
-- moved toward the right, or gone. Returns how many it moved.
local dead = key('dead')
local first, last = section()

expect(queue, 'list')
ignore_maxmemory()
local moved, shift = 0, 0
for i = first, last, 2 do
  local position, entry = tonumber(ARGV[i]), ARGV[i + 1]
  local index = -position - 1 + shift
  if call('LINDEX', dead, index) ~= entry then
    local found = call('LPOS', dead, entry, 'RANK', -1, 'MAXLEN', position + 1)
    index = found and found - call('LLEN', dead)
    if index then shift = index + position + 1 end
  end
  if index then
    call('LPUSH', queue, entry)
    call('LSET', dead, index, GONE)
    moved = moved + 1
  end
end
if moved > 0 then call('LREM', dead, -moved, GONE) end
return moved
