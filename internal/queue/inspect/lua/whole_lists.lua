-- Reads many short lists whole, each from the right, until it has a batch.
--
-- In:  names (companions), needles
-- Out: lengths (one for each list that it got through, or -1 for a list that is more than a batch)
--      The entries are those of the lists in a row, with '' for each that cannot match.
-- include: placeholder, sieve
local entries, lengths, bytes = {}, {}, 0

local function rewrite(entry)
  bytes = bytes + #entry
  return may_match(entry) and or_placeholder(entry) or ''
end

for i, name in ipairs(args.names) do
  if #entries >= MAX_ENTRIES or bytes >= MAX_BYTES then break end
  local length = call_on('list', 'LLEN', key(name))
  local list = length <= MAX_ENTRIES and read_front(key(name), 0, length, rewrite, true) or {}
  lengths[i] = #list == length and length or -1
  for k = 1, lengths[i] do entries[#entries + 1] = list[k] end
end
return reply({lengths = lengths}, entries)
