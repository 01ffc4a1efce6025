-- Makes a batch in the outbox from the messages that have gathered, and from the members that families have yet to launch.
--
-- In:  token
-- Out: batches (how many the outbox has), more (there is more to seal)
--      The entries are the outbox's first batches, up to one that is very large. That is for batch.lua to read.
-- include: keygroup
local outbox, new, launching = key('outbox'), key('outbox:new'), key('launching')
local batches = call_on('list', 'LLEN', outbox)
local MOST_BATCHES = 16

-- `last` is the outbox's last batch, if this call has made it.
local function first_batches(last)
  local first, bytes = {}, 0
  while #first < min(batches, MOST_BATCHES) and bytes < MAX_BYTES do
    local batch = #first == batches - 1 and last or call('LINDEX', outbox, whole(#first))
    if #batch > 16 * MAX_BYTES then break end
    first[#first + 1], bytes = batch, bytes + #batch
  end
  return first
end

if call('EXISTS', new, launching) == 0 then return reply({batches = batches}, first_batches()) end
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
    local batch = call_on('list', 'LINDEX', companion_prefix .. 'members:' .. id, whole(family.launched))
    if not batch then break end
    local count, size = match(batch, '^(%d+) (%d+) ')
    parts[#parts + 1], members, bytes = batch, members + count, bytes + size
    family.launched, family.unlaunched, family.gave = family.launched + 1, family.unlaunched - count, true
  end
  families[#families + 1], seen[id] = family, true
end

ignore_maxmemory()
local made = #parts > 2 and table.concat(parts)
if made then batches = call('RPUSH', outbox, made) end
if taken > 0 then call('LTRIM', new, taken, -1) end
if #families > 0 then call('LTRIM', launching, #families, -1) end
for _, family in ipairs(families) do
  if family.gave then save_family(family) end
  if family.gave and family.launched < family.batches then call('RPUSH', launching, family.id) end
end
return reply({batches = batches, more = call('EXISTS', new, launching) > 0}, first_batches(made))
