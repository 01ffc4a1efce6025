-- include: lists

-- A fingerprint of a batch, by which route tells that the queue's front is what peek showed.
local function digest(entries)
  return #entries .. ' ' .. redis.sha1hex(table.concat(entries, GONE))
end
