-- The queue's scheduled set. A job here is a Schedule of scheduled.go.
-- include: keygroup

local function check_scheduled()
  expect(key('scheduled'), 'zset')
end

local function add_scheduled(jobs)
  local members = {}
  for i, job in ipairs(jobs) do members[2 * i - 1], members[2 * i] = job.score, job.entry end
  bulk('ZADD', key('scheduled'), members)
end

-- Returns whether the job was there. Its score may be out of date.
local function remove_scheduled(job)
  return call('ZREM', key('scheduled'), job.entry) == 1
end
