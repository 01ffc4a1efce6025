-- A search by name spares Redis from sending the entries that cannot match.
local needles = args.needles

-- Whether an entry has one of args.needles, if any are given. With an escape, it may spell one in another way.
local function may_match(entry)
  if not needles then return true end
  for i = 1, #needles do
    if find(entry, needles[i], 1, true) then return true end
  end
  return find(entry, '\\', 1, true) ~= nil
end
