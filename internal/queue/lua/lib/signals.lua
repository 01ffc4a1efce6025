-- Signals. A digest stands for a signal's name together with the id or ref that it is sent to.
--
--   signals        list  those that have been read and not yet delivered: the digest, the ref that
--                        it may be for, the microsecond at which its delivery began or 0, and the value.
--                        One without a value stands for an early signal that its job has yet to be given
--   signal:DIGEST  list  those that came early: the millisecond at which each came, and its value
-- include: suspended, effects
local SIGNAL_LIFE = 7 * 86400e3

-- The time and the value of the oldest early signal that has not expired.
local function first_early(digest)
  local list = key('signal:' .. digest)
  for _ = 1, MAX_ENTRIES do
    local early = redis.pcall('LINDEX', list, 0)
    if type(early) ~= 'string' then return nil end
    local at, start = match(early, '^(%d+) ()')
    if at and at + SIGNAL_LIFE > now_ms() then return tonumber(at), sub(early, start) end
    call('LTRIM', list, 1, -1)
  end
end

-- Uses up the oldest early signal for a job's ref or id, and returns its value.
local function take_early(job)
  local digest, at, value = job.by_ref, first_early(job.by_ref)
  if job.by_id then
    local other_at, other_value = first_early(job.by_id)
    if other_at and other_at < (at or math.huge) then digest, value = job.by_id, other_value end
  end
  if value then call('LTRIM', key('signal:' .. digest), 1, -1) end
  return value
end

-- The same while this call has room. Otherwise the job is suspended, and is given its signal by a later call.
local function take_early_or_defer(job)
  if may_resume() then
    local value = take_early(job)
    resume_bytes = resume_bytes - #(value or '')
    return value
  end
  if call('EXISTS', key('signal:' .. job.by_ref), key('signal:' .. (job.by_id or job.by_ref))) > 0 then
    call('LPUSH', key('signals'), job.by_ref .. ' ' .. job.ref .. ' 0 ')
  end
end

local function awaiting_since(digest, us)
  return digest .. format('%016d', us)
end

local function keep_early(digest, value)
  first_early(digest) -- This drops those that have expired.
  call('RPUSH', key('signal:' .. digest), whole(now_ms()) .. ' ' .. value)
  call('PEXPIRE', key('signal:' .. digest), whole(SIGNAL_LIFE))
  resume_room, resume_bytes = resume_room - 1, resume_bytes - #value
end

-- Resumes the jobs in `refs`, and those that have been waiting for a signal to their id since
-- before a microsecond. Returns whether there was room for them all.
local function deliver(digest, began, refs, value, is_new)
  local last = is_new and digest .. ':' or awaiting_since(digest, began + 1) -- A colon sorts after every digit.
  local members, before = call('ZRANGE', awaiting, '[' .. digest, '(' .. last, 'BYLEX', 'LIMIT', 0, resume_room + 1), #refs
  for i, member in ipairs(members) do refs[before + i] = sub(member, #awaiting_since(digest, 0) + 1) end
  if is_new and #refs == 0 then keep_early(digest, value) end
  local count = resume(refs, value)
  bulk('ZREM', awaiting, {unpack(members, 1, count - before)}) -- Their jobs may have been deleted by hand.
  return count == #refs
end

-- Delivers signals in their order, as far as one call may. A signal for many jobs takes several
-- calls, and is not for those that begin to wait meanwhile.
local function deliver_signals()
  while may_resume() do
    local signal = call('LINDEX', key('signals'), 0)
    if not signal then return end
    local digest, ref, began, start = match(signal, '^(%x+) (%S+) (%d+) ()')
    local value, is_new, awaited = sub(signal, start), began == '0', call('HGET', awaited_signals, ref) or ''
    local refs = is_new and sub(awaited, 1, #digest) == digest and {ref} or {}
    ignore_maxmemory()
    if value == '' then
      value = refs[1] and take_early({by_ref = digest, by_id = match(awaited, '^%x+ (' .. string.rep('%x', #digest) .. ')')})
      if value then resume(refs, value) end
    elseif not deliver(digest, tonumber(began), refs, value, is_new) then
      if is_new then call('LSET', key('signals'), 0, format('%s %s %s ', digest, ref, whole(now_us())) .. value) end
      return
    end
    call('LTRIM', key('signals'), 1, -1)
  end
end

local function check_signals()
  check_suspended()
  expect(key('signals'), 'list')
end

define_effect('signal', {
  check = function(signals)
    check_signals()
    for _, signal in ipairs(signals) do expect(key('signal:' .. signal.digest), 'list') end
  end,
  apply = function(signals)
    for _, signal in ipairs(signals) do call('RPUSH', key('signals'), signal.digest .. ' ' .. signal.ref .. ' 0 ' .. signal.value) end
    deliver_signals()
  end,
})
