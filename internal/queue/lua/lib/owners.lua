-- An owner is an instance that serves the queue. Its mark in the state hash is the number
-- of its last call and how many claims that call left in its processing list. An owner
-- without a mark is fenced: nothing that it says counts any more.
-- include: keygroup
local function parse_mark(mark)
  local number, claims = match(mark, '^(%d+) (%d+)$')
  return tonumber(number), tonumber(claims)
end

local function set_mark(number, claims)
  call('HSET', key('state'), 'owner:' .. args.owner, format('%d %d', number, claims))
end

local function processing_list()
  return key('processing:' .. args.owner)
end
