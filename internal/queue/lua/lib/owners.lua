-- An owner is an instance that serves the queue. Its field in the state hash is the number
-- of its last call and how many claims that call left in its processing list. An owner
-- without that field is fenced: nothing that it says counts any more.
-- include: keygroup
local function parse_owner_state(owner_state)
  local number, claims = match(owner_state, '^(%d+) (%d+)$')
  return tonumber(number), tonumber(claims)
end

local function set_owner_state(number, claims)
  call('HSET', key('state'), 'owner:' .. args.owner, format('%d %d', number, claims))
end

local function processing_list()
  return key('processing:' .. args.owner)
end

-- BLMOVE obeys no limit and reads no field, so what it took goes back to the queue's front.
local function take_back(list, length, claim_count)
  for _ = claim_count + 1, length do call('LMOVE', list, KEYS[1], 'LEFT', 'RIGHT') end
end

-- Only the owner that the state's field "blocker" names lets BLMOVE take an entry, since the
-- order of two entries in two lists would be lost. Others put that entry back before they go on.
local function take_back_from_blocker(blocker)
  if not blocker or blocker == args.owner then return end
  local list = key('processing:' .. blocker)
  local length = redis.pcall('LLEN', list)
  if type(length) ~= 'number' or length == 0 then return end
  local _, claim_count = parse_owner_state(call('HGET', key('state'), 'owner:' .. blocker) or '0 ' .. length)
  if length > claim_count then ignore_maxmemory() end
  take_back(list, length, claim_count)
end
