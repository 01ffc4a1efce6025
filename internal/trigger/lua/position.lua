-- Tells how far a group has got in a stream (KEYS[1]). XINFO includes an entry, of any size,
-- which stays here. Counts are of all entries that were ever added, and need Redis 7.
--
-- In:  group
-- Out: last_id (of the stream), added, removed (how many of those have left the stream),
--      read (how many Redis says that the group has read),
--      passed (how many the group will never get, or has got already)
--      A count that Redis cannot tell is left out.
local stream = KEYS[1]
expect(stream, 'stream')
if call('EXISTS', stream) == 0 then return reply({last_id = '0-0'}) end

local function fields(pairs)
  local named = {}
  for i = 1, #pairs, 2 do named[pairs[i]] = pairs[i + 1] or nil end
  return named
end

local function sortable(id)
  local ms, sequence = match(id, '^(%d+)-(%d+)$')
  return string.rep('0', 20 - #ms) .. ms .. string.rep('0', 20 - #sequence) .. sequence
end

local info = fields(call('XINFO', 'STREAM', stream, 'FULL', 'COUNT', 1))
local out = {last_id = info['last-generated-id'], added = info['entries-added']}
if not out.added then return reply(out) end
out.removed = out.added - info.length

for _, group in ipairs(info.groups) do
  group = fields(group)
  if group.name == args.group then
    local delivered, first = group['last-delivered-id'], info.entries[1]
    out.read = group['entries-read']
    if not first or delivered == out.last_id then
      out.passed = out.added
    elseif sortable(delivered) < sortable(first[1]) then
      out.passed = out.removed
    end
  end
end
return reply(out)
