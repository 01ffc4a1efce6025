-- Makes a batch in the outbox from the messages that have gathered, and from the members that families have yet to launch.
--
-- In:  token
-- Out: batches (how many the outbox has), more (there is more to seal)
-- include: keygroup
local outbox, new, launching = key('outbox'), key('outbox:new'), key('launching')
local batches = call_on('list', 'LLEN', outbox)
if call('EXISTS', new, launching) == 0 then return reply({batches = batches}) end
-- include: family

-- A message is small, and this keeps the count of them low enough for one call to record.
local MAX_MESSAGE_BYTES = 131072

expect(new, 'list')
expect(launching, 'list')
-- A repeat of this call may seal other messages, and a queue takes a token only once.
local parts, taken, bytes = {args.token .. '-' .. whole(now_us()), '\n'}, 0, 0
while bytes < MAX_MESSAGE_BYTES do
  local messages = call('LINDEX', new, taken)
  if not messages then break end
  parts[#parts + 1], taken, bytes = messages, taken + 1, bytes + #messages
end

-- A family gives what fits and then goes to the back, so that a large one holds up no other.
local families, seen, members = {}, {}, 0
local function has_room()
  return members < MAX_ENTRIES and bytes < MAX_BYTES
end
for _, id in ipairs(call('LRANGE', launching, 0, MAX_ENTRIES / 4)) do
  if not has_room() or seen[id] then break end
  local family = load_family(id)
  while has_room() and family.phase ~= 'cancelling' and family.launched < family.batches do
    local batch = call_on('list', 'LINDEX', key('members:' .. id), family.launched)
    if not batch then break end
    local count, size, start = match(batch, '^(%d+) (%d+) ()')
    parts[#parts + 1], members, bytes = sub(batch, start), members + count, bytes + size
    family.launched, family.unlaunched, family.gave = family.launched + 1, family.unlaunched - count, true
  end
  families[#families + 1], seen[id] = family, true
end

ignore_maxmemory()
if #parts > 2 then batches = call('RPUSH', outbox, table.concat(parts)) end
if taken > 0 then call('LTRIM', new, taken, -1) end
if #families > 0 then call('LTRIM', launching, #families, -1) end
for _, family in ipairs(families) do
  if family.gave then call('HSET', key('family:' .. family.id), 'launched', whole(family.launched), 'unlaunched', whole(family.unlaunched)) end
  if family.gave and family.launched < family.batches then call('RPUSH', launching, family.id) end
end
return reply({batches = batches, more = call('EXISTS', new, launching) > 0})
