-- The marker unique:VALUE holds the accepted job's ref, when it was accepted, and whether
-- it has ended. Times are milliseconds.
-- include: keygroup, effects

-- A script checks a marker before it accepts a job, and need not read it twice.
local unique_markers = {}

local function read_unique(value)
  local marker = key('unique:' .. value)
  unique_markers[value] = unique_markers[value] or call_on('string', 'GET', marker) or ''
  local ref, accepted, state = match(unique_markers[value], '^(%S+) (%d+) (%a+)$')
  -- A time in the future is from before Redis's clock was stepped back.
  return marker, ref, accepted and min(tonumber(accepted), now_ms()), state == 'ended'
end

-- Accepts a job's {value, ref, window, ttl}, or returns the ref of the job that has the
-- value. The ttl only keeps a job that was deleted by hand from holding it for ever.
-- is_gone, if given, may know that the holder was deleted.
local function accept_unique(unique, is_gone)
  local marker, holder, accepted, ended = read_unique(unique.value)
  ended = ended or holder and is_gone and is_gone()
  if holder and holder ~= unique.ref and (not ended or now_ms() < accepted + unique.window) then return holder end
  unique_markers[unique.value] = format('%s %d open', unique.ref, holder == unique.ref and accepted or now_ms())
  call('SET', marker, unique_markers[unique.value], 'PX', unique.ttl)
end

define_effect('release_unique', {
  check = function(releases)
    for _, r in ipairs(releases) do r.marker, r.holder, r.accepted = read_unique(r.value) end
  end,
  apply = function(releases)
    for _, r in ipairs(releases) do
      if r.holder == r.ref then
        unique_markers[r.value] = nil
        local left = r.accepted + r.window - now_ms()
        if left > 0 then
          call('SET', r.marker, format('%s %d ended', r.ref, r.accepted), 'PX', left)
        else
          call('DEL', r.marker)
        end
      end
    end
  end,
})
