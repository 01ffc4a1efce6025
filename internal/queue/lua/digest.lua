local function digest(entries)
  return #entries .. ' ' .. redis.sha1hex(table.concat(entries, GONE))
end
