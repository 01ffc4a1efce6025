-- Lets the fields of the page that read.lua showed take effect, unless another call has been
-- first. So jobs take effect once and in their order, whichever instance reads them.
--
-- In:  source, rules, page (as read.lua gave it), count (of the jobs), digest (of their entries)
--      jobs, as a list for each of these, which is empty if no job has it:
--        number         which of the page's entries it is, unless the jobs are the first ones in a row
--        later          what add_scheduled takes, but for the entry, if it is not due yet
--        drop           true if it has ended, or if an effect takes it elsewhere
--        key, priority  which choose its lane. With neither, and without rules, it stays in the queue
--        holder         {key, ref}, if it may be the retry for which an ordered key waits
--        resumed        true if it comes straight from a wait, and so goes to the front of its lane
--        suspends       true if effects suspend it, unless it is a duplicate
--        unique, event  {value, ref, window, ttl}, and the data of the event for if it is a duplicate
--        debounce       what replace takes
--      effects, by kind, and conditions in the same shape. A condition is 0, or the number of the
--      job that has to be a duplicate, or the negative number of the job that has to replace another,
--      or ACCEPTED plus the number of the job that suspends
--      rewrites, if ARGV goes on with each job's new bytes, or with '' where they do not change
-- Out: done, waiting, more (entries are still unread), met (the conditions)
-- include: reading, events, unique, replace, fill_lanes, post, keeping
local ACCEPTED = 1e6

-- This is a function because Lua allows each only 200 local names.
local function use_workflows()
  -- include: workflow
end
if args.effects and has_undefined_effects() then use_workflows() end

local p, jobs = reading_progress(), args.jobs
local index, direction = next_unread(p)

local function finish(out)
  out.waiting = call('LLEN', queue)
  out.more = has_unread(p, out.waiting)
  return reply(out)
end

-- The jobs' entries, or nil if the page is not as read.lua showed it.
local function read_again(page, numbers)
  local first, last = numbers[1] or 1, numbers[#numbers] or args.count
  if p.version ~= page.version or p.front + index ~= page.position or direction ~= page.direction then return nil end
  if direction == -1 and last > index + 1 then return nil end
  local run = read_run(queue, index + direction * (first - 1), last - first + 1, direction)
  local entries = numbers[1] and {} or run
  for i, number in ipairs(numbers) do entries[i] = run[number - first + 1] or '' end
  return digest(entries) == args.digest and entries or nil
end

local entries = read_again(args.page, jobs.number)
if not entries then return finish({}) end

local lanes, leaving, scheduled, to_front, duplicates, met = {}, {}, {}, {}, {}, {}

local function check()
  for i = 1, args.count do
    if (args.rules or jobs.priority[i]) and not (jobs.later[i] or jobs.drop[i] or jobs.suspends[i]) then
      lanes[i] = lane_to_fill(jobs.key[i] or '', jobs.priority[i])
    end
  end
  for _, unique in pairs(jobs.unique) do read_unique(unique.value) end
  for _, debounce in pairs(jobs.debounce) do check_replace(debounce) end
  if next(jobs.later) then check_scheduled() end
  run_effects('check')
end

-- Sends a job where it belongs, and returns whether that is out of its place in the queue.
local function place(i, entry)
  if jobs.drop[i] then return true end
  if jobs.unique[i] and accept_unique(jobs.unique[i]) then
    met[#met + 1], duplicates[#duplicates + 1] = i, {type = 'duplicate', data = jobs.event[i]}
    return true
  end
  if jobs.suspends[i] then
    met[#met + 1] = ACCEPTED + i
    return true
  end
  local lane, later, debounce, overdue = lanes[i], jobs.later[i], jobs.debounce[i], nil
  if debounce then
    local replaced, in_its_place = replace(debounce, entry, later and 'later' or lane, leaving)
    if replaced then met[#met + 1] = -i end
    if in_its_place then return true end
    overdue = debounce.overdue and not rule_for(jobs.key[i] or '').ordered
  end
  if later then
    scheduled[#scheduled + 1], later.entry = later, entry
  elseif lane then
    add_to_lane(lane, entry, jobs.holder[i] and release_key(jobs.holder[i]) or overdue or jobs.resumed[i] or direction == -1)
  elseif overdue then
    to_front[#to_front + 1] = entry
  else
    return false
  end
  return true
end

check()
ignore_maxmemory()
for i = 1, args.count do
  local at, new = index + direction * ((jobs.number[i] or i) - 1), args.rewrites and ARGV[i + 1] ~= '' and ARGV[i + 1]
  if place(i, new or entries[i]) then
    leaving[#leaving + 1] = at
  elseif new then
    call('LSET', queue, whole(-at - 1), new)
  end
end
add_scheduled(scheduled)
fill_lanes()

if args.rules then try_arrivals('UNLINK') end -- It may be left from before per_key.
mark_read(p, jobs.number[args.count] or args.count, direction)
remove_from_queue(leaving)
push_front(to_front)
p.version = p.version + 1
save_with_fingerprint()

local is_met = {[0] = true}
for _, condition in ipairs(met) do is_met[condition] = true end
keep_effects_if(is_met, args.conditions)
run_effects('apply')
run_effects('notify')
if duplicates[1] then announce(duplicates) end
return finish({done = true, met = met[1] and met})
