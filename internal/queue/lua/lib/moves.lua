-- The effects that send a claimed job on to its next place.
-- include: positions, effects, slots, holders, places

-- The lane that a job is claimed from, or nil if that is the queue itself.
local function own_lane(job)
  return (args.rules or job.priority) and lane_for(args.rules and job.key or '', job.priority)
end

local function check_own_lane(job)
  if own_lane(job) then check_lane(own_lane(job), job.priority) end
end

-- What is pushed to the front last is taken first, so these go through their lists backwards.
define_effect('requeue', {
  check = function(jobs)
    for _, job in ipairs(jobs) do check_own_lane(job) end
  end,
  apply = function(jobs)
    local held = 0
    for i = #jobs, 1, -1 do
      local job = jobs[i]
      local lane = own_lane(job)
      local list = lane and lane_list(lane) or queue
      local index = job.index or job.place and index_behind_earlier(list, job.place) or -1
      local passed = insert_at(list, index, job.entry)
      if lane then
        set_turn(lane, now_us())
        held = held + 1
      elseif index < 0 then
        note_returned(1)
      else
        note_inserted(call('LLEN', queue) - 1 - passed)
      end
    end
    count_held(held)
  end,
})

-- Puts a job back at the front of its lane. Its serial key then waits with it, at every priority.
local function hold_lane(job, until_us)
  call('RPUSH', lane_list(own_lane(job)), job.entry)
  set_turn(own_lane(job), until_us)
  if #priorities() > 1 then set_turns_of_keys({job.key}, until_us) end
  count_held(1)
end

define_effect('postpone', {
  check = function(jobs)
    expect(key('blocked'), 'zset')
    for _, job in ipairs(jobs) do
      if is_serial(job.key) then check_own_lane(job) end
    end
  end,
  apply = function(jobs)
    for i = #jobs, 1, -1 do
      local job = jobs[i]
      if is_serial(job.key) then
        hold_lane(job, job.until_ms * 1000)
      else
        call('ZADD', key('blocked'), seconds(job.until_ms), job.entry)
      end
    end
  end,
})

define_effect('bury', {
  check = function() expect(key('dead'), 'list') end,
  apply = function(jobs)
    for _, job in ipairs(jobs) do call('LPUSH', key('dead'), job.entry) end
  end,
})
