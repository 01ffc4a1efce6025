-- An oversized entry never leaves Redis. jobd gets a stand-in: a line with the entry's
-- size and checksum, and then its first and last bytes. standin.go reads it.
-- include: lists
local STAND_IN, EXCERPT = '\0jobd:oversized ', 512

-- Returns the entry, or its stand-in if it is oversized.
local function shown(entry)
  if not oversized(entry) then return entry end
  return STAND_IN .. format('%d %s\n', #entry, redis.sha1hex(entry)) .. sub(entry, 1, EXCERPT) .. sub(entry, -EXCERPT)
end

local function is_stand_in(text)
  return sub(text, 1, #STAND_IN) == STAND_IN
end

-- Looks for the entry that a stand-in was made from, outward from the place where it
-- was seen: a rank in a sorted set, or a distance from the right of a list.
-- Returns its place and its bytes.
local function find_original(shelf, sorted, place, stand_in)
  local bytes = 0
  for step = 0, 2 * MAX_ENTRIES do
    local at = place + (step % 2 == 0 and step or -step - 1) / 2
    local entry = at >= 0 and (sorted and call('ZRANGE', shelf, at, at)[1] or not sorted and call('LINDEX', shelf, -at - 1))
    if entry then
      if shown(entry) == stand_in then return at, entry end
      bytes = bytes + #entry
      if bytes > 256 * MAX_BYTES then break end
    end
  end
end

-- An oversized entry of scheduled:jobs (KEYS[1]) could reach its queue only through jobd.
-- So it stays in that set and is never due again, and its stand-in goes in its place.
local function park(entry)
  call('ZADD', queue, '+inf', entry)
end
