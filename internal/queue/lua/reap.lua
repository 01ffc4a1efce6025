-- Fences an owner and hands a batch of its entries back to the front of the queue, or of
-- their key's lane. Those that it had claimed are stamped as lost, and whoever claims them
-- next decides what follows. Those that only BLMOVE had touched go back unchanged. The key
-- "lost" tells that instance how many claims were lost together.
--
-- In:  owner, lost_ttl
-- Out: moved, left (entries and slots)
-- include: positions, owners, slots, family
local list, slots = processing_list(), key('slots:' .. args.owner)
local CLAIM = '{"jobd":{"claim":"'

local owner_state = call_on('hash', 'HGET', key('state'), 'owner:' .. args.owner)
local has_slots = call_on('hash', 'HLEN', slots) > 0
if has_slots then check_slots() end
expect(list, 'list')
local has_families = call_on('zset', 'ZCARD', key('families')) > 0
if has_families then check_families() end
expect(queue, 'list')

ignore_maxmemory()
local _, claims = parse_owner_state(owner_state or '0 0')
if claims > 0 then call('SET', key('lost'), claims, 'PX', args.lost_ttl) end
call('HDEL', key('state'), 'owner:' .. args.owner)
if call('HGET', key('state'), 'blocker') == args.owner then call('HDEL', key('state'), 'blocker') end

-- Where it can, the stamp becomes the entry's first member. The reader then finds the entry's own last member at its end.
local function stamp_as_lost(entry, ticket)
  local wrapper = CLAIM .. ticket .. '","entry":{"'
  if #entry >= MAX_BYTES or sub(entry, 1, #wrapper) ~= wrapper then return '{"jobd":{"lost":"' .. sub(entry, #CLAIM + 1) end
  return '{"jobd":{"lost":"' .. ticket .. '"},' .. sub(entry, #wrapper, -3)
end

local returned = 0
local function hand_back(entry)
  if sub(entry, 1, #CLAIM) ~= CLAIM then return call('RPUSH', queue, entry) end
  local ticket = match(entry, '^[^"]*', #CLAIM + 1)
  -- The children that a run has spawned are under its ticket, and none starts unless the run waits for them.
  if has_families and redis.pcall('HEXISTS', key('family:' .. ticket), 'state') == 1 and load_family(ticket).phase == 'spawning' then drop_family(ticket) end
  local lost = stamp_as_lost(entry, ticket)
  local lane = has_slots and call('HGET', slots, ticket)
  if not lane or type(redis.pcall('RPUSH', lane_list(lane), lost)) ~= 'number' then
    returned = returned + 1
    return call('RPUSH', queue, lost)
  end
  set_turn(lane, now_us())
  count_held(1)
  free_slots({ticket})
end

local moved, bytes = 0, 0
while moved < MAX_ENTRIES and bytes < MAX_BYTES do
  local entry = call('LINDEX', list, 0)
  if not entry then break end
  hand_back(entry)
  call('LTRIM', list, 1, -1)
  moved, bytes = moved + 1, bytes + #entry
end
note_returned(returned)

local left = call('LLEN', list)
local orphans = left == 0 and has_slots and call('HRANDFIELD', slots, MAX_ENTRIES) or {}
if #orphans > 0 then free_slots(orphans) end
return reply({moved = moved, left = left + call('HLEN', slots)})
