-- Checks claimed jobs against their debounce names, their unique values, the cache and the wait lists of their locks.
--
-- In:  owner, number
--      jobs: unique {value, ref, window, ttl}, cache {name, claim, ttl}, lock_list, place,
--            debounce {name, ref, and if it is to run, claim and ttl}, trial {name, ttl}
-- Out: status ('ok', 'fenced' or 'stale'), now_us
--      The entries are an answer for as many jobs as fit: 'run', 'replaced', 'duplicate',
--      'debouncing', 'name_kept', 'computing', 'behind', or '=' and the cached result.
-- include: owners, unique, debounce, places

-- A late copy of this call would leave markers that no settlement clears.
local owner_state = call('HGET', key('state'), 'owner:' .. args.owner)
if not owner_state then return reply({status = 'fenced'}) end
if parse_owner_state(owner_state) ~= args.number then return reply({status = 'stale'}) end
ignore_maxmemory()

-- Whether a marker's text names another claim than this one, of an owner that is not fenced.
local function is_taken(text, claim)
  local owner = text and text ~= claim and match(text, '^>(%S+)')
  return owner and call('HEXISTS', key('state'), 'owner:' .. owner) == 1
end

-- The copies of the debounced jobs that start.
local copies = {}

-- If this fails halfway, the jobs' settlements release what it has taken.
local function admit(job)
  local debounce, cache = job.debounce, job.cache
  local name_marker, cache_marker = debounce and debounce_prefix.running .. debounce.name, cache and companion_prefix .. cache.name
  local running, suspended, replaced, is_latest
  if debounce then
    running = call_on('string', 'GET', name_marker)
    suspended = running and match(running, '^~(.*)$')
    replaced, is_latest = is_replaced(debounce)
  end
  local takes_name = debounce and debounce.claim
  if replaced and suspended ~= debounce.ref then return 'replaced' end
  if job.unique and accept_unique(job.unique) then return 'duplicate' end
  if takes_name and suspended and suspended ~= debounce.ref then return 'name_kept' end
  if takes_name and is_taken(running, debounce.claim) then return 'debouncing' end
  local cached = cache and call_on('string', 'GET', cache_marker)
  if cached and byte(cached) == 61 then return cached end
  if cached and is_taken(cached, cache.claim) then return 'computing' end
  if job.lock_list and has_earlier_waiter(job.lock_list, job.place) then return 'behind' end

  if cache then call('SET', cache_marker, cache.claim, 'PX', text_of(cache.ttl)) end
  if takes_name then call('SET', name_marker, debounce.claim, 'PX', text_of(debounce.ttl)) end
  if takes_name and is_latest then copies[#copies + 1] = debounce_prefix.copy .. debounce.name end
  if job.trial then call('SET', key(job.trial.name), '', 'PX', job.trial.ttl) end
  return 'run'
end

local jobs, answers, bytes = args.jobs, {}, 0
for i = 1, #jobs do
  answers[i] = admit(jobs[i])
  bytes = bytes + #answers[i]
  if bytes >= MAX_BYTES then break end
end
delete_all(copies)
return reply({status = 'ok', now_us = now_us()}, answers)
