-- The marker unique:VALUE is the accepted job's ref, when it was accepted, and
-- whether it has ended. Times are milliseconds.

local function read_unique(value)
  local marker = key('unique:' .. value)
  local ref, accepted, state = string.match(call('GET', marker) or '', '^(%S+) (%d+) (%a+)$')
  return marker, ref, tonumber(accepted), state == 'ended'
end

-- Accepts a job, or returns the ref of the one that it duplicates. The marker's
-- ttl only keeps a job that was deleted by hand from blocking its value for ever.
local function accept_unique(value, ref, window, ttl, now)
  local marker, holder, accepted, ended = read_unique(value)
  if holder and holder ~= ref and (not ended or now < accepted + window) then return holder end
  call('SET', marker, format('%s %d open', ref, holder == ref and accepted or now), 'PX', ttl)
end

-- Reads a section of jobs that have ended: each one's value, ref and window.
local function release_unique()
  local first, last = section()
  for i = first, last, 3 do
    local marker, holder, accepted = read_unique(ARGV[i])
    if holder == ARGV[i + 1] then
      local left = accepted + ARGV[i + 2] - now_ms()
      if left > 0 then
        call('SET', marker, format('%s %d ended', holder, accepted), 'PX', left)
      else
        call('DEL', marker)
      end
    end
  end
end
