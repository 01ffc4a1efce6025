-- Signals. A digest stands for a signal's name together with the id or ref that it is sent to.
--
--   signals        list  those that have been read and not yet delivered: the digest, the ref that
--                        it may be for, the microsecond at which its delivery began or 0, and the value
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

local function keep_early(digest, value)
  first_early(digest) -- This drops those that have expired.
  call('RPUSH', key('signal:' .. digest), whole(now_ms()) .. ' ' .. value)
  call('PEXPIRE', key('signal:' .. digest), whole(SIGNAL_LIFE))
  resume_room, resume_bytes = resume_room - 1, resume_bytes - #value
end

-- Delivers signals in their order, as far as one call may. A signal for many jobs takes several
-- calls, and is not for those that begin to wait meanwhile.
local function deliver_signals()
  while may_resume() do
    local signal = call('LINDEX', key('signals'), 0)
    if not signal then return end
    local digest, ref, began, start = match(signal, '^(%x+) (%S+) (%d+) ()')
    local awaiting, value, is_new = key('awaiting:' .. digest), sub(signal, start), began == '0'
    local refs = call('ZRANGE', awaiting, '-inf', is_new and '+inf' or began, 'BYSCORE', 'LIMIT', 0, resume_room + 1)
    if is_new and sub(call('HGET', awaited_signals, ref) or '', 1, #digest) == digest then table.insert(refs, 1, ref) end
    ignore_maxmemory()
    if is_new and #refs == 0 then keep_early(digest, value) end
    local count = resume(refs, value)
    bulk('ZREM', awaiting, {unpack(refs, 1, count)})
    if count < #refs then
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
    for _, signal in ipairs(signals) do
      expect(key('awaiting:' .. signal.digest), 'zset')
      expect(key('signal:' .. signal.digest), 'list')
    end
  end,
  apply = function(signals)
    for _, signal in ipairs(signals) do call('RPUSH', key('signals'), signal.digest .. ' ' .. signal.ref .. ' 0 ' .. signal.value) end
    deliver_signals()
  end,
})
