-- The effects that send a claimed job on to its next place.
-- include: lists, effects, lanes, places, scheduled

-- What is pushed to the front last is taken first, so these go through their lists backwards.
define_effect('requeue', {
  check = function(jobs)
    for _, job in ipairs(args.rules and jobs or {}) do check_lane(job.key) end
  end,
  apply = function(jobs)
    for i = #jobs, 1, -1 do
      local job = jobs[i]
      local list = args.rules and lane_list(job.key) or queue
      insert_at(list, job.index or job.place and index_behind_earlier(list, job.place) or -1, job.entry)
      if args.rules then call('ZADD', key('turns'), whole(now_us()), job.key) end
    end
    if args.rules then count_held(#jobs) end
  end,
})

-- Puts a job back at the front of its ordered lane, which then waits with it.
local function hold_lane(job, until_us)
  call('RPUSH', lane_list(job.key), job.entry)
  call('ZADD', key('turns'), whole(until_us), job.key)
  count_held(1)
end

define_effect('postpone', {
  check = function(jobs)
    expect(key('blocked'), 'zset')
    for _, job in ipairs(jobs) do
      if is_ordered(job.key) then check_lane(job.key) end
    end
  end,
  apply = function(jobs)
    for i = #jobs, 1, -1 do
      local job = jobs[i]
      if is_ordered(job.key) then
        hold_lane(job, job.until_ms * 1000)
      else
        call('ZADD', key('blocked'), seconds(job.until_ms), job.entry)
      end
    end
  end,
})

define_effect('schedule', {check = check_scheduled, apply = add_scheduled})

define_effect('bury', {
  check = function() expect(key('dead'), 'list') end,
  apply = function(jobs)
    for _, job in ipairs(jobs) do call('LPUSH', key('dead'), job.entry) end
  end,
})

-- All that one call forwards makes one batch in the outbox, under the token args.ticket.
define_effect('forward', {
  check = function() expect(key('outbox'), 'list') end,
  apply = function(jobs)
    local parts = {args.ticket, '\n'}
    for i, job in ipairs(jobs) do parts[2 * i + 1], parts[2 * i + 2] = format('%d\n', #job.entry), job.entry end
    call('RPUSH', key('outbox'), table.concat(parts))
  end,
})
