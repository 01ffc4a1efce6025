-- The one way in which jobs enter a queue. A script calls check_enqueue before its first
-- write, then enqueue, and announce last, with the events that enqueue returned.
--
-- An item has these fields, which EnqueueItem in enqueue.go fills:
--   entry   the job's bytes
--   later   what add_scheduled takes, in place of the entry, if the job is not due yet
--   unique  {value, ref, window, ttl}, if it is to be dropped while another job has the value
--   dead    true if it is no valid job. It then goes to the dead list
--   event   the data of the event for if it is dead or is dropped
-- include: lists, unique, events, scheduled

-- Fails the script if a key that enqueue would write holds another type. The queue is
-- always checked, since that is where a scheduled job has to go in the end.
local function check_enqueue(items)
  local any_scheduled, any_dead
  for _, item in ipairs(items) do
    any_scheduled, any_dead = any_scheduled or item.later, any_dead or item.dead
    if item.unique then read_unique(item.unique.value) end
  end
  expect(queue, 'list')
  if any_scheduled then check_scheduled() end
  if any_dead then expect(key('dead'), 'list') end
end

-- If a queue has no unfinished job at all, any that still holds a unique value was deleted by hand.
local function has_no_jobs()
  if call('EXISTS', queue, key('scheduled'), key('blocked'), key('turns'), key('priorities'), key('suspended')) > 0 then return false end
  local fields = redis.pcall('HKEYS', key('state'))
  for _, field in ipairs(fields) do
    if sub(field, 1, 6) == 'owner:' and call('EXISTS', key('processing:' .. sub(field, 7))) == 1 then return false end
  end
  return not fields.err
end

-- Adds the items in order. Returns the events to announce, and the ref that each dropped
-- item duplicates, by the item's position.
local function enqueue(items)
  local waiting, scheduled, dead, events, duplicate_of = {}, {}, {}, {}, {}
  for i, item in ipairs(items) do
    duplicate_of[i] = item.unique and accept_unique(item.unique, #waiting + #scheduled == 0 and has_no_jobs)
    if duplicate_of[i] then
      events[#events + 1] = {type = 'duplicate', data = item.event}
    elseif item.dead then
      dead[#dead + 1] = item.entry
      events[#events + 1] = {type = 'dead', data = item.event}
    elseif item.later then
      scheduled[#scheduled + 1] = item.later
    else
      waiting[#waiting + 1] = item.entry
    end
  end
  bulk('LPUSH', queue, waiting)
  add_scheduled(scheduled)
  bulk('LPUSH', key('dead'), dead)
  return events, duplicate_of
end
