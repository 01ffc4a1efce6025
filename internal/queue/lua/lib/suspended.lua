-- Suspended jobs, and the way back into the queue.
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
local awaiting = key('suspended:awaiting')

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
    for i, digests in ipairs(call('HMGET', awaited_signals, unpack(refs))) do
      local by_id = digests and match(digests, ' (%x+)$')
      if by_id then call('ZREM', awaiting, by_id .. refs[i]) end
    end
    call('HDEL', awaited_signals, unpack(refs))
  end
  call('HDEL', suspended, unpack(refs))
  for _, set in ipairs({timers, suspended_order, suspended_ids}) do call('ZREM', set, unpack(refs)) end
end

-- Gives an entry the value of its signal. The priority has to stay first.
local function with_signal(entry, value)
  local opening = match(entry, '^{"priority":%-?%d+,') or '{'
  return opening .. '"signalled":[' .. value .. '],' .. sub(entry, #opening + 1)
end

-- How many more jobs and bytes this call may resume.
local resume_room, resume_bytes = MAX_ENTRIES, MAX_BYTES

local function may_resume()
  return resume_room > 0 and resume_bytes > 0
end

-- Moves jobs to the front of the queue, where the last of them comes first, with the value of a
-- signal if one is given. Returns how many of the refs there was room for.
local function resume(refs, value)
  local entries, done = {}, {}
  for i, ref in ipairs(refs) do
    if not may_resume() then break end
    local entry = call('HGET', suspended, ref)
    entry = entry and value and with_signal(entry, value) or entry
    done[i], entries[#entries + 1] = ref, entry or nil
    resume_room, resume_bytes = resume_room - 1, resume_bytes - #(entry or '')
  end
  push_front(entries)
  forget_suspended(done)
  return #done
end

-- The time up to which timers count as due, or nil. A signal that was pushed in time has to be read
-- before its wait runs out. So the state's field "barrier" notes where the queue ended at some moment,
-- and the timers up to that moment are due once the reader has got there.
local function due_through()
  if call('EXISTS', awaited_signals) == 0 then return now_ms() end
  local p = progress()
  local last = p.front + call('LLEN', queue)
  if p.to >= last then return now_ms() end
  local position, at = match(call('HGET', key('state'), 'barrier') or '', '^(%S+) (%d+)$')
  if position and p.to < tonumber(position) and tonumber(position) <= last then return nil end
  call('HSET', key('state'), 'barrier', format('%d %d', last, now_ms()))
  return position and p.to >= tonumber(position) and min(now_ms(), tonumber(at)) or nil
end

-- Resumes a batch of the jobs whose time has come. What is pushed to the front last runs
-- first, so they are taken from the latest, batch after batch.
local function resume_due()
  if not may_resume() or call('ZCOUNT', timers, '-inf', whole(now_ms())) == 0 then return end
  ignore_maxmemory()
  local through = due_through()
  if through then resume(call('ZRANGE', timers, whole(through), '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, resume_room)) end
end
