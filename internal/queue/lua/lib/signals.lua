-- Signals. A digest stands for a signal's name together with the id or ref that it is sent to.
--
--   signals        list  those that have been read and not yet delivered: the digest, the ref that
--                        it may be for, the microsecond at which its delivery began or 0, and the value.
--                        One without a value stands for an early signal that its job has yet to be given
--   signal:DIGEST  list  those that came early: the millisecond at which each came, and its value
-- include: resuming, effects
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

-- Whether any of these digests has a key for early signals. Most have none.
local function any_early(digests)
  local lists = {}
  for i, digest in ipairs(digests) do lists[i] = key('signal:' .. digest) end
  for i = 1, #lists, MAX_ENTRIES do
    if call('EXISTS', unpack(lists, i, min(i + MAX_ENTRIES - 1, #lists))) > 0 then return true end
  end
  return false
end

-- What follows the digest in a member of suspended:awaiting.
local function since(us)
  return format('%016d', us)
end
local REF_IN_MEMBER, MOST_MEMBERS = DIGEST_LENGTH + 17, whole(MAX_ENTRIES + 1)

local function keep_early(digest, value)
  first_early(digest) -- This drops those that have expired.
  call('RPUSH', key('signal:' .. digest), whole(now_ms()) .. ' ' .. value)
  call('PEXPIRE', key('signal:' .. digest), whole(SIGNAL_LIFE))
  resume_room, resume_bytes = resume_room - 1, resume_bytes - #value
end

-- The members of suspended:awaiting that signals have met. Their jobs may have been deleted by hand.
local met_members = {}

local function finish_delivering()
  finish_resuming()
  bulk('ZREM', awaiting, met_members)
  met_members = {}
end

-- What a job's field in suspended:signals has, if it waits for this digest with its ref.
local function awaited_by_ref(digest, ref)
  local awaited = ref ~= '?' and not is_resuming[ref] and call('HGET', awaited_signals, ref)
  return awaited and sub(awaited, 1, DIGEST_LENGTH) == digest and awaited
end

-- Begins to resume the jobs that wait for a signal, or keeps it if none does. If its delivery began in an earlier
-- call, it is only for those that have been waiting since before that microsecond. Returns whether there was room for them all.
local function deliver(digest, ref, value, began)
  local last = '(' .. digest .. (began and since(began + 1) or ':') -- A colon sorts after every digit.
  local members = call('ZRANGE', awaiting, '[' .. digest, last, 'BYLEX', 'LIMIT', '0', MOST_MEMBERS)
  local refs = {not began and awaited_by_ref(digest, ref) and ref or nil}
  local before = #refs
  for i = 1, #members do
    refs[before + i] = sub(members[i], REF_IN_MEMBER)
    if is_resuming[refs[before + i]] then -- An earlier signal has it.
      finish_delivering()
      return deliver(digest, ref, value, began)
    end
  end
  if not began and #refs == 0 then keep_early(digest, value) end
  local count = resume_refs(refs, value)
  for i = 1, count - before do met_members[#met_members + 1] = members[i] end
  return count == #refs
end

local function undelivered(digest, ref, began, value)
  return digest .. ' ' .. ref .. ' ' .. began .. ' ' .. value
end

-- Delivers the signals in the list in their order, as far as one call may. A signal for many jobs takes several
-- calls, and is not for those that begin to wait meanwhile.
local function deliver_signals()
  while may_resume() do
    local signal = call('LINDEX', key('signals'), 0)
    if not signal then return end
    local digest, ref, began, start = match(signal, '^(%x+) (%S+) (%d+) ()')
    local value, is_new, done = sub(signal, start), began == '0', true
    ignore_maxmemory()
    if value ~= '' then
      done = deliver(digest, ref, value, not is_new and tonumber(began))
    else
      local awaited = awaited_by_ref(digest, ref)
      local early = awaited and take_early({by_ref = digest, by_id = match(awaited, '^%x+ (' .. string.rep('%x', #digest) .. ')')})
      if early then begin_resuming(ref, call('HGET', suspended, ref), early) end
    end
    finish_delivering()
    if not done then
      if is_new then call('LSET', key('signals'), 0, undelivered(digest, ref, whole(now_us()), value)) end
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
    local digests = {}
    for i, signal in ipairs(signals) do digests[i] = signal.digest end
    if not any_early(digests) then return end
    for _, digest in ipairs(digests) do expect(key('signal:' .. digest), 'list') end
  end,
  -- Signals go through the list only behind others, or if this call has no room for them.
  apply = function(signals)
    deliver_signals()
    local left = {}
    for _, signal in ipairs(signals) do
      if not may_resume() then
        left[#left + 1] = undelivered(signal.digest, signal.ref, '0', signal.value)
      elseif not deliver(signal.digest, signal.ref, signal.value) then
        left[1] = undelivered(signal.digest, signal.ref, whole(now_us()), signal.value)
      end
    end
    finish_delivering()
    bulk('RPUSH', key('signals'), left)
  end,
})
