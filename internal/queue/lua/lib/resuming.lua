-- The way of suspended jobs back into the queue.
-- include: suspended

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

-- The jobs that are about to resume. They count as suspended until finish_resuming.
local resuming_refs, resuming_entries, is_resuming = {}, {}, {}

-- Adds a job to those, with the value of a signal if one is given. Without an entry it is only forgotten.
local function begin_resuming(ref, entry, value)
  if entry then
    entry = value and with_signal(entry, value) or entry
    resuming_entries[#resuming_entries + 1], resume_bytes = entry, resume_bytes - #entry
  end
  resuming_refs[#resuming_refs + 1], is_resuming[ref], resume_room = ref, true, resume_room - 1
end

-- Moves those jobs to the front of the queue, where the last of them comes first.
local function finish_resuming()
  if #resuming_refs == 0 then return end
  push_front(resuming_entries)
  forget_suspended(resuming_refs)
  resuming_refs, resuming_entries, is_resuming = {}, {}, {}
end

-- Begins to resume jobs by their refs, and returns how many there was room for.
-- An entry's size is unknown until it has been read, so the reads stay short beside large entries.
local function resume_refs(refs, value)
  if #refs == 1 and may_resume() then
    begin_resuming(refs[1], call('HGET', suspended, refs[1]), value)
    return 1
  end
  local done, step = 0, 1
  while done < #refs and may_resume() do
    local before = resume_bytes
    for _, entry in ipairs(call('HMGET', suspended, unpack(refs, done + 1, min(#refs, done + step)))) do
      if not may_resume() then break end
      done = done + 1
      begin_resuming(refs[done], entry, value)
    end
    step = before - resume_bytes > MAX_BYTES / 8 and 1 or 4
  end
  return done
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
  if not through then return end
  resume_refs(call('ZRANGE', timers, whole(through), '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, resume_room))
  finish_resuming()
end
