-- Settles an owner's finished jobs and claims new ones.
--
-- The call names the owner's previous call. If Redis agrees, the owner knows its processing
-- list exactly and can name claims by their position. If not, as after a repeat, a late
-- arrival or a failover, nothing changes and the owner has to run sync.
--
-- In:  owner, source, previous, number
--      effects, settled_oldest (a count), settled_others (indexes), keeping, quiet
--      want, ticket, max_running, rules, probe (its number, if the queue's breaker is open)
-- Out: status ('ok', 'fenced' or 'stale'), now_us, waiting, front (its position), paused, full, fault, keeping_fault, buried
--      unread (entries wait to be read), stopped (the claim has met one), may_take (BLMOVE may take an entry)
--      woken (the numbers of the claims that come from wait lists), has_slots, probes, dates
--      turn_us, waiters, more_woken, expiry_ms, hold_ms (when a hold on the queue ends)
--      The entries are the new claims.
-- include: owners, effects, events, claims, post, keeping
if args.effects.checkpoint then
  -- include: checkpoint
end
local list = processing_list()

local state = call_on('hash', 'HMGET', key('state'), 'owner:' .. args.owner, 'paused', 'held', 'restricted', 'blocker', 'hold', 'history', unpack(PROGRESS_FIELDS))
local owner_state, paused, held, restricted, blocker, hold = unpack(state, 1, 6)
if not owner_state then return reply({status = 'fenced'}) end
local last_call, claim_count = parse_owner_state(owner_state)
local length = call_on('list', 'LLEN', list)
if last_call ~= args.previous or length < claim_count then return reply({status = 'stale'}) end
local p = load_progress(unpack(state, 8))
args.history = state[7]

local out, claims = {status = 'ok', paused = paused ~= false}, new_claims(paused and 0 or args.want)

local function claim()
  if claims.has_room() then claim_from_queue(claims) end
  claims.commit()
end

-- Plain jobs that succeed need no more than the above, and a call pays for each function that it defines.
-- So the rest comes in layers. They are in functions because Lua allows each of those only 200 local names.
local effects, has_held = args.effects, (held or '0') ~= '0'
local wakes = effects.wake or effects.wake_all or effects.wake_later
local has_waits = effects.park or (has_held or wakes or args.rules) and call('EXISTS', key('waits'), key('expiring')) > 0
if not has_waits then effects.wake, effects.wake_all, effects.wake_later = nil, nil, nil end
local needs_limits = has_held or has_waits or hold or args.rules or args.max_running or args.probe

if effects.schedule then
  -- include: scheduled
  define_effect('schedule', {check = check_scheduled, apply = add_scheduled})
end

local function use_limits()
  -- include: debounce, unique, cache
  if not needs_limits and not has_undefined_effects() then return end

  -- include: slots, holders, limits
  restricted_until = tonumber(restricted) or 0
  claim = function() claim_with_limits(claims, claim_count, has_held, out) end
  if not has_waits and not hold and not has_undefined_effects() then return end

  -- include: moves, woken, restrict
  wait_lists = has_waits and {unpark_expired = unpark_expired, claim = claim_woken, describe = describe_waits}

  local function use_workflows()
    -- include: workflow, hold
    claim = function()
      out.hold_ms = (hold or effects.hold) and queue_held_until() or nil
      if out.hold_ms then claims.want = 0 end
      claim_with_limits(claims, claim_count, has_held, out)
    end
  end
  if hold or has_undefined_effects() then use_workflows() end
end
if needs_limits or has_undefined_effects() then use_limits() end

local function settle()
  expect(queue, 'list')
  run_effects('check')
  ignore_maxmemory()
  take_back(list, length, claim_count)
  take_back_from_blocker(blocker)
  run_effects('apply')

  -- Jobs mostly finish in order, so the oldest are removed by one trim.
  local others = args.settled_others or {}
  for _, index in ipairs(others) do call('LSET', list, format('%d', index), GONE) end
  if args.settled_oldest > 0 then call('LTRIM', list, '0', whole(-args.settled_oldest - 1)) end
  if #others > 0 then call('LREM', list, -#others, GONE) end
  claim_count = claim_count - args.settled_oldest - #others
end

settle()
-- The settlements stand and are announced, even if an odd key stops the claim.
local claimed, fault = pcall(claim)
if not claimed then out.fault = type(fault) == 'table' and fault.err or fault end
set_owner_state(args.number, claim_count + claims.committed)
run_effects('notify')
out.keeping_fault = keeping_fault

out.now_us, out.waiting, out.buried = now_us(), call('LLEN', queue), claims.buried
out.dates, out.stopped, out.front = claims.dates, claims.stopped, p.front
out.unread = p.from > p.front or p.to ~= p.front + out.waiting
if not blocker and out.waiting == 0 and args.want > 0 and not args.rules then
  blocker = args.owner
  call('HSET', key('state'), 'blocker', blocker)
end
out.may_take = blocker == args.owner
return reply(out, claimed and claims.entries or {unpack(claims.entries, 1, claims.committed)})
