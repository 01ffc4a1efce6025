-- The marker unique:VALUE holds the accepted job's ref, when it was accepted, and whether
-- it has ended. Times are milliseconds.
-- include: markers, effects

-- A script checks a marker before it accepts a job, and need not read it twice.
local unique_prefix, unique_texts, open_since_now = key('unique:'), {}, nil

-- The text of a value's marker, which is empty if there is none.
local function read_unique(value)
  local text = unique_texts[value] or call_on('string', 'GET', unique_prefix .. value) or ''
  unique_texts[value] = text
  return text
end

local function parse_unique(text)
  local ref, accepted, state = match(text, '^(%S+) (%d+) (%a+)$')
  -- A time in the future is from before Redis's clock was stepped back.
  return ref, accepted and min(tonumber(accepted), now_ms()), state == 'ended'
end

-- Accepts a job's {value, ref, window, ttl}, or returns the ref of the job that has the
-- value. The ttl only keeps a job that was deleted by hand from holding it for ever.
-- is_gone, if given, may know that the holder was deleted.
local function accept_unique(unique, is_gone)
  open_since_now = open_since_now or format(' %d open', now_ms())
  local old, ending = read_unique(unique.value), open_since_now
  if old ~= '' then
    local holder, accepted, ended = parse_unique(old)
    ended = ended or holder and is_gone and is_gone()
    if holder and holder ~= unique.ref and (not ended or now_ms() < accepted + (unique.window or 0)) then return holder end
    if holder == unique.ref then ending = format(' %d open', accepted) end
  end
  local text = unique.ref .. ending
  unique_texts[unique.value] = text
  call('SET', unique_prefix .. unique.value, text, 'PX', text_of(unique.ttl))
end

define_effect('release_unique', {
  check = function(releases)
    for i = 1, #releases do read_unique(releases[i].value) end
  end,
  apply = function(releases)
    local gone = {}
    for i = 1, #releases do
      local r = releases[i]
      if is_about(unique_texts[r.value], r.ref) then
        local accepted = r.window and select(2, parse_unique(unique_texts[r.value]))
        local left = accepted and accepted + r.window - now_ms() or 0
        if left > 0 then
          call('SET', unique_prefix .. r.value, format('%s %d ended', r.ref, accepted), 'PX', whole(left))
        else
          gone[#gone + 1] = unique_prefix .. r.value
        end
        unique_texts[r.value] = nil
      end
    end
    delete_all(gone)
  end,
})
