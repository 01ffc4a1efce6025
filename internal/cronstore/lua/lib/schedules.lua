-- The schedules that are set at run time.
--
-- KEYS[1] is a hash with a record for each name. A record has these fields, with spaces
-- between. Times are milliseconds, and 0 stands for none.
--   since        when the schedule got its timing
--   through      up to when its ticks are dealt with; 0 after Redis's clock has stepped back
--   furthest     where through was before that step
--   taken        up to when an instance is dealing with its ticks
--   taken_queue  the queue that those go to, even if the schedule has moved since; '/' for none
--   queue, overlap, timing   its settings
-- include: keygroup
local records, jobs, due, names, clock = KEYS[1], key('jobs'), key('due'), key('names'), key('clock')

local function check_types()
  for _, hash in ipairs({records, jobs, clock}) do expect(hash, 'hash') end
  expect(due, 'zset')
  expect(names, 'zset')
end

-- Returns nil for a record that is missing or damaged.
local function parse_record(text)
  local since, through, furthest, taken, taken_queue, queue, overlap, timing =
    match(text or '', '^(%d+) (%d+) (%d+) (%d+) (%S+) (%S+) (%a+) (.+)$')
  return since and {
    since = tonumber(since), through = tonumber(through), furthest = tonumber(furthest), taken = tonumber(taken),
    taken_queue = taken_queue, queue = queue, overlap = overlap, timing = timing,
  }
end

local function format_record(r)
  return format('%d %d %d %d %s %s %s %s', r.since, r.through, r.furthest, r.taken,
    r.taken > 0 and r.taken_queue or '/', r.queue, r.overlap, r.timing)
end

-- Gathers changed records with when each is next due, and writes them in two commands.
local changed_records, changed_scores = {}, {}
local function change(name, record, due_ms)
  local n, text = #changed_records, format_record(record)
  changed_records[n + 1], changed_records[n + 2] = name, text
  changed_scores[n + 1], changed_scores[n + 2] = whole(due_ms), name
  return text
end

local function write_changes()
  bulk('HSET', records, changed_records)
  bulk('ZADD', due, changed_scores)
end

-- Remembers the latest time that any record holds, by which a step back is noticed.
local function note_time()
  if now_ms() > (tonumber(call('HGET', clock, 'latest')) or 0) then call('HSET', clock, 'latest', whole(now_ms())) end
end

-- When the first schedule is due, or nil if there is none.
local function first_due()
  return tonumber(call('ZRANGE', due, 0, 0, 'WITHSCORES')[2])
end
