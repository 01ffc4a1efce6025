-- Reads many short lists whole, each from the right, until it has a batch.
--
-- In:  names (companions), needles
-- Out: lengths (one for each list that it got through, or -1 for a list that is more than a batch)
--      The entries are those of the lists in a row, with '' for each that cannot match.
-- include: placeholder, sieve
local entries, lengths, bytes = {}, {}, 0

for i, name in ipairs(args.names) do
  if #entries >= MAX_ENTRIES or bytes >= MAX_BYTES then break end
  local length = call_on('list', 'LLEN', key(name))
  local list = length <= MAX_ENTRIES and read_run(key(name), 0, length) or {}
  lengths[i] = #list == length and length or -1
  for k, entry in ipairs(list) do
    bytes = bytes + #entry
    if k <= lengths[i] then entries[#entries + 1] = may_match(entry) and or_placeholder(entry) or '' end
  end
end
return reply({lengths = lengths}, entries)
