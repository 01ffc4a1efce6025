-- The registry of leases (KEYS[1]) has a record for each instance: a deadline in
-- milliseconds and a description. A negative deadline is when the lease was revoked.
local registry = KEYS[1]

-- A damaged record reads as a lease that lapsed long ago.
local function read_lease(name)
  local record = call_on('hash', 'HGET', registry, name)
  if not record then return nil end
  local deadline, about = match(record, '^(%S+) (.*)$')
  return tonumber(deadline) or 0, about or '{}'
end

local function write_lease(name, deadline, about)
  -- A full Redis allows this write, which changes nothing, and then the next one too.
  call('HDEL', registry, '')
  call('HSET', registry, name, whole(deadline) .. ' ' .. about)
end

-- Requests wait in the first member of a description, where a heartbeat finds them with no
-- further command and an older jobd passes over them. Returns them, and the text of the other members.
local function split_requests(about)
  local requests, members = match(about, '^{"requests":"([^"]*)",(.*)$')
  if requests then return requests, members end
  return '', match(about, '^{(".*)$')
end
