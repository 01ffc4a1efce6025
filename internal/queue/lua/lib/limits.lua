-- Claiming under limits, priorities, breakers and wait lists.
-- include: claims, positions, restrictions, turns

-- The functions of woken.lua, which a script sets if any job may be parked.
local wait_lists

-- A probe for the queue's breaker is not always the first job. Returns whether it claimed one.
local function claim_probe(claims)
  local length = call('LLEN', queue)
  if length == 0 then return false end
  local index = probe_index(args.probe, length)
  local entry = call('LINDEX', queue, index)
  if index == -1 or oversized(entry) or needs_reading(entry) then return false end
  claims.add(entry)
  table.insert(claims.probes, {position = #claims.entries, index = index})
  claims.on_commit(function() remove_from_queue({index < 0 and -index - 1 or length - 1 - index}) end)
  return true
end

-- How many more claims max_running allows, given that this owner has some. A slot is a
-- claim of an owner that is not fenced, so it ends with that owner's lease.
local function free_in_fleet(own_claims)
  local state, free = call('HGETALL', key('state')), args.max_running - own_claims
  for i = 1, #state, 2 do
    if sub(state[i], 1, 6) == 'owner:' and sub(state[i], 7) ~= args.owner then
      free = free - select(2, parse_owner_state(state[i + 1]))
    end
  end
  return is_restricted() and free - count_abandoned('') or free
end

-- Claims the jobs of one priority that are not in wait lists. Returns whether lower ones may follow.
local function claim_priority(claims, priority, has_lanes)
  local before = #claims.entries
  -- Lanes that are left from limits that have since been removed are emptied first.
  if has_lanes and claims.has_room() and claim_from_lanes(claims, priority) then return false end
  if priority ~= 0 or args.rules or not claims.has_room() then return true end
  if #claims.entries == before and not (args.probe and claim_probe(claims)) then claim_from_queue(claims) end
  claims.commit()
  return call('LLEN', queue) == 0
end

-- Claims from the highest priority down: woken jobs, then from the lanes, then from the
-- queue. It describes in `out` what is left.
local function claim_with_limits(claims, own_claims, has_held, out)
  if claims.want > 0 and args.max_running then
    claims.want = min(claims.want, free_in_fleet(own_claims))
    out.full = claims.want <= 0
  end
  local has_lanes = args.rules or has_held or wait_lists or args.effects.requeue
  if wait_lists then
    expect(key('waits'), 'zset')
    wait_lists.unpark_expired()
  end

  claims.probes, claims.woken = {}, {}
  out.probes, out.woken = claims.probes, claims.woken
  -- Every second probe passes the woken jobs by, and probes start from each priority in
  -- turn, so that no few jobs can hold the queue.
  local any_woken, levels = wait_lists and (args.probe or 0) % 2 == 0, has_lanes and priorities() or {0}
  local first, go_on = floor((args.probe or 0) / 4), true
  for i = 1, #levels do
    local priority = levels[(first + i - 1) % #levels + 1]
    if any_woken and claims.has_room() then any_woken = wait_lists.claim(claims, priority) end
    go_on = claim_priority(claims, priority, has_lanes)
    out.has_slots = claims.has_slots
    if not go_on or not claims.has_room() then break end
  end
  if any_woken and go_on and claims.has_room() then wait_lists.claim(claims, -math.huge) end

  if has_lanes then out.turn_us = next_turn() end
  if wait_lists then out.waiters, out.more_woken, out.expiry_ms = wait_lists.describe() end
end
