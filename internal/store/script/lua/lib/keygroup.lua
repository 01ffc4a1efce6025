-- For a script that works on one key and its companions, which share its Cluster slot.
--
-- KEYS[1] is that key. KEYS[2] is a companion that never exists. It shows how the other
-- companions are spelled, and it makes Cluster answer TRYAGAIN while they migrate,
-- before the script has written anything.
local absent = KEYS[2]
local companion_prefix = sub(absent, 1, -1 - #'nothing')

local function key(name)
  return companion_prefix .. name
end

-- A full Redis refuses a script only if its first write needs memory. Deleting a key
-- that does not exist counts as a write, and needs none.
local function ignore_maxmemory()
  call('DEL', absent)
end
