-- Settles an owner's finished jobs and claims new ones.
--
-- The call names the owner's previous call. If Redis agrees, the owner knows its processing
-- list exactly and can name claims by their position. If not, as after a repeat, a late
-- arrival or a failover, nothing changes and the owner has to run sync.
--
-- In:  owner, source, previous, number
--      effects, settled_oldest (a count), settled_others (indexes)
--      want, ticket, max_running, rules, probe (its number, if the queue's breaker is open)
-- Out: status ('ok', 'fenced' or 'stale'), now_us, waiting, paused, full, fault, buried
--      woken (how many of the claims, from the first, come from wait lists), from_lanes, probes
--      turn_us, waiters, more_woken, expiry_ms
--      The entries are the new claims.
-- include: owners, lanes, moves, waits, restrictions, unique, cache, events, claims, turns
local list = processing_list()

local owner_state, paused, held, restricted = unpack(call_on('hash', 'HMGET', key('state'), 'owner:' .. args.owner, 'paused', 'held', 'restricted'))
if not owner_state then return reply({status = 'fenced'}) end
local last_call, claim_count = parse_owner_state(owner_state)
local length = call_on('list', 'LLEN', list)
if last_call ~= args.previous or length < claim_count then return reply({status = 'stale'}) end
restricted_until = tonumber(restricted) or 0

local function settle()
  expect(queue, 'list')
  run_effects('check')
  ignore_maxmemory()
  -- BLMOVE obeys no limit, so what it took goes back and is claimed like any entry.
  for _ = claim_count + 1, length do call('LMOVE', list, queue, 'LEFT', 'RIGHT') end
  run_effects('apply')

  -- Jobs mostly finish in order, so the oldest are removed by one trim.
  local others = args.settled_others or {}
  for _, index in ipairs(others) do call('LSET', list, format('%d', index), GONE) end
  if args.settled_oldest > 0 then call('LTRIM', list, 0, -args.settled_oldest - 1) end
  if #others > 0 then call('LREM', list, -#others, GONE) end
  claim_count = claim_count - args.settled_oldest - #others
end

local out, entries = {status = 'ok', paused = paused ~= false}, nil

local function claim()
  local want, effects = paused and 0 or args.want, args.effects
  if want > 0 and args.max_running then
    want = min(want, free_in_fleet(claim_count))
    out.full = want <= 0
  end
  local has_lanes = args.rules or (held or '0') ~= '0' or effects.park or effects.wake
  local has_waits = has_lanes and call('EXISTS', key('waits'), key('expiring')) > 0
  if has_waits then
    expect(key('waits'), 'zset')
    unpark_expired()
  end

  if want > 0 then
    local claims = new_claims(want)
    -- Every second probe passes the woken jobs by, so that none of them can hold the queue.
    if has_waits and (args.probe or 0) % 2 == 0 then claim_woken(claims) end
    out.woken = #claims.entries
    -- Lanes that are left from limits that have since been removed are emptied first.
    if has_lanes and claims.has_room() then claim_from_lanes(claims) end
    out.from_lanes = #claims.entries > out.woken
    if not args.rules and not out.from_lanes and claims.has_room() then claim_from_queue(claims) end
    claims.commit()
    entries, out.probes, out.buried = claims.entries, claims.probes, claims.buried
  end
  if has_lanes then out.turn_us = next_turn() end
  if has_waits then out.waiters, out.more_woken, out.expiry_ms = describe_waits() end
end

settle()
-- The settlements stand and are announced, even if an odd key stops the claim.
local claimed, fault = pcall(claim)
if not claimed then out.fault = type(fault) == 'table' and fault.err or fault end
set_owner_state(args.number, claim_count + (entries and #entries or 0))
run_effects('notify')
out.now_us, out.waiting = now_us(), call('LLEN', queue)
return reply(out, entries)
