-- An oversized entry never leaves Redis. jobd gets a placeholder: a line with the entry's
-- size and checksum, and then its first and last bytes. placeholder.go reads it.
-- include: lists
local PLACEHOLDER, EXCERPT = '\0jobd:oversized ', 512

-- Returns the entry, or its placeholder if it is oversized.
local function or_placeholder(entry)
  if not oversized(entry) then return entry end
  return PLACEHOLDER .. format('%d %s\n', #entry, redis.sha1hex(entry)) .. sub(entry, 1, EXCERPT) .. sub(entry, -EXCERPT)
end

local function is_placeholder(text)
  return sub(text, 1, #PLACEHOLDER) == PLACEHOLDER
end

-- Looks for the entry that a placeholder was made from, outward from the place where it
-- was seen: a rank in a sorted set, or a distance from the right of a list.
-- Returns its place and its bytes.
local function find_original(source, sorted, place, placeholder)
  local bytes = 0
  for step = 0, 2 * MAX_ENTRIES do
    local at = place + (step % 2 == 0 and step or -step - 1) / 2
    local entry = at >= 0 and (sorted and call('ZRANGE', source, at, at)[1] or not sorted and call('LINDEX', source, -at - 1))
    if entry then
      if or_placeholder(entry) == placeholder then return at, entry end
      bytes = bytes + #entry
      if bytes > 256 * MAX_BYTES then break end
    end
  end
end

-- An oversized entry of scheduled:jobs (KEYS[1]) could reach its queue only through jobd.
-- So it stays in that set and is never due again, and its placeholder goes in its place.
local function set_never_due(entry)
  call('ZADD', queue, '+inf', entry)
end
