-- Cuts a range of scores into parts, and counts each in a scheduled set and in its index.
-- A score at which it cuts is a part of its own, so any other part is smaller than the range.
--
-- In:  shared, min, max (as ZCOUNT takes them)
-- Out: parts (a list of {min, max, size, indexed})
-- include: scheduled
local CUTS = 32
local parts = {}

local function add_part(from, to)
  parts[#parts + 1] = {min = from, max = to, size = call('ZCOUNT', scheduled_set, from, to), indexed = call('ZCOUNT', index_times, from, to)}
end

local count = call('ZCOUNT', index_times, args.min, args.max)
local first, from = call('ZCOUNT', index_times, '-inf', args.max) - count, args.min
for cut = 0, count > 0 and CUTS or -1 do
  local rank = whole(first + floor((count - 1) * cut / CUTS))
  local score = call('ZRANGE', index_times, rank, rank, 'WITHSCORES')[2]
  if from ~= '(' .. score then
    add_part(from, '(' .. score)
    add_part(score, score)
    from = '(' .. score
  end
end
add_part(from, args.max)
return reply({parts = parts})
