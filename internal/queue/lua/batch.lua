-- Reads one batch of an outbox. The first release staged oversized entries of
-- scheduled:jobs like any others, so this parks any that it finds.
--
-- In:  index, shared (whether KEYS[1] is scheduled:jobs)
-- Out: The entry, if there is one, is the batch.
-- include: placeholder
local outbox = key('outbox')
local batch = call_on('list', 'LINDEX', outbox, args.index)
if not batch then return reply() end
if not args.shared or not oversized(batch) then return reply({}, {batch}) end

local at = (find(batch, '\n', 1, true) or #batch) + 1
local parts, too_large = {sub(batch, 1, at - 1)}, {}
while at <= #batch do
  local size, first = match(batch, '^(%d+)\n()', at)
  if not size then error('a batch in ' .. outbox .. ' is damaged', 0) end
  local entry = sub(batch, first, first + size - 1)
  if oversized(entry) then entry, too_large[#too_large + 1] = or_placeholder(entry), entry end
  parts[#parts + 1], at = format('%d\n', #entry) .. entry, first + size
end

if #too_large > 0 then
  expect(queue, 'zset')
  ignore_maxmemory()
  for _, entry in ipairs(too_large) do set_never_due(entry) end
  batch = table.concat(parts)
  call('LSET', outbox, args.index, batch)
end
return reply({}, {batch})
