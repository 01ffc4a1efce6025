-- Checks claimed jobs against their debounce names, their unique values, the cache and the wait lists of their locks.
--
-- In:  owner, number
--      jobs: unique {value, ref, window, ttl}, cache {name, claim, ttl}, lock_list, place,
--            debounce {name, ref}, running (a marker like the cache's), trial {name, ttl}
-- Out: status ('ok', 'fenced' or 'stale'), now_us
--      The entries are an answer for as many jobs as fit: 'run', 'replaced', 'duplicate',
--      'debouncing', 'name_kept', 'computing', 'behind', or '=' and the cached result.
-- include: owners, unique, cache, debounce, places

-- A late copy of this call would leave markers that no settlement clears.
local owner_state = call('HGET', key('state'), 'owner:' .. args.owner)
if not owner_state then return reply({status = 'fenced'}) end
if parse_owner_state(owner_state) ~= args.number then return reply({status = 'stale'}) end
ignore_maxmemory()

-- If this fails halfway, the jobs' settlements release what it has taken.
local function admit(job)
  local suspended = job.debounce and suspended_under(job.debounce.name)
  if job.debounce and is_replaced(job.debounce) and suspended ~= job.debounce.ref then return 'replaced' end
  if job.unique and accept_unique(job.unique) then return 'duplicate' end
  if job.running and suspended and suspended ~= job.debounce.ref then return 'name_kept' end
  if job.running and select(2, read_cache(job.running)) then return 'debouncing' end
  if job.cache then
    local result, computing = read_cache(job.cache)
    if result then return result end
    if computing then return 'computing' end
  end
  if job.lock_list and has_earlier_waiter(job.lock_list, job.place) then return 'behind' end
  if job.cache then call('SET', key(job.cache.name), job.cache.claim, 'PX', job.cache.ttl) end
  if job.running then
    call('SET', key(job.running.name), job.running.claim, 'PX', job.running.ttl)
    note_started(job.debounce)
  end
  if job.trial then call('SET', key(job.trial.name), '', 'PX', job.trial.ttl) end
  return 'run'
end

local answers, bytes = {}, 0
for i, job in ipairs(args.jobs) do
  answers[i] = admit(job)
  bytes = bytes + #answers[i]
  if bytes >= MAX_BYTES then break end
end
return reply({status = 'ok', now_us = now_us()}, answers)
