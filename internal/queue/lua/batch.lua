-- Reads the outbox's batch at an index. The first release staged oversized entries of
-- scheduled:jobs like any others, so this parks any that it finds.
local index, shared = arg(), arg() == '1'
local outbox = key('outbox')
expect(outbox, 'list')
local batch = call('LINDEX', outbox, index)
if not batch or not shared or not oversized(batch) then return batch end
expect(queue, 'zset')
ignore_maxmemory()

local at = (string.find(batch, '\n', 1, true) or #batch) + 1
local parts, changed = {sub(batch, 1, at - 1)}, false
while at <= #batch do
  local size, first = string.match(batch, '^(%d+)\n()', at)
  if not size then return redis.error_reply('ERR a batch in ' .. outbox .. ' is damaged') end
  local entry = sub(batch, first, first + size - 1)
  if oversized(entry) then
    park(entry)
    entry, changed = shown(entry), true
  end
  parts[#parts + 1], at = format('%d\n', #entry) .. entry, first + size
end
if changed then
  batch = table.concat(parts)
  call('LSET', outbox, index, batch)
end
return batch
