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
