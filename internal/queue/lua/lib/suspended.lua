-- Suspended jobs.
--
--   suspended          hash        each job's entry, by its ref
--   suspended:order    sorted set  the refs, by the millisecond at which they were suspended
--   suspended:timers   sorted set  those that have a time to resume, by that millisecond
--   suspended:ids      sorted set  those that have an id, by its hash
--   suspended:signals  hash        for those that wait for a signal, its digest with the ref, and what comes before the ref in
--   suspended:awaiting sorted set  those of them that have an id, in the order of the signal's digest with that id,
--                                  the microsecond at which they began to wait, and the ref
-- include: positions
local suspended, timers, suspended_order = key('suspended'), key('suspended:timers'), key('suspended:order')
local suspended_ids, awaited_signals = key('suspended:ids'), key('suspended:signals')
local awaiting, DIGEST_LENGTH = key('suspended:awaiting'), 32

local suspended_checked
local function check_suspended()
  if suspended_checked then return end
  for _, set in ipairs({timers, suspended_order, suspended_ids, awaiting}) do expect(set, 'zset') end
  for _, hash in ipairs({suspended, awaited_signals, key('state')}) do expect(hash, 'hash') end
  expect(queue, 'list')
  suspended_checked = true
end

-- Removes up to MAX_ENTRIES jobs, whether or not their entries are still there.
local function forget_suspended(refs)
  if #refs == 0 then return end
  if call('EXISTS', awaited_signals) == 1 then
    local members = {}
    for i, digests in ipairs(call('HMGET', awaited_signals, unpack(refs))) do
      if digests and #digests > DIGEST_LENGTH + 1 then members[#members + 1] = sub(digests, DIGEST_LENGTH + 2) .. refs[i] end
    end
    bulk('ZREM', awaiting, members)
    call('HDEL', awaited_signals, unpack(refs))
  end
  call('HDEL', suspended, unpack(refs))
  for _, set in ipairs({timers, suspended_order, suspended_ids}) do
    if #refs < 10 or call('EXISTS', set) == 1 then call('ZREM', set, unpack(refs)) end
  end
end
