-- Claiming. Each source of jobs first reads its entries, and removes them only when all
-- of them are in the owner's processing list.
-- include: progress, owners, oversized

-- The stamp stores the job's ref before its handler starts, and job.Read undoes it.
-- It wraps the entry whole, since Lua reads every byte of each string that it makes.
local stamp_opening = '{"jobd":{"claim":"' .. args.ticket

-- The end of the ticket of a call's claim with this number. Formatting a number is dear, so that is done once for ten.
local DIGITS, tens, tens_text = {'0', '1', '2', '3', '4', '5', '6', '7', '8', '9'}, 0, '_'
local function ticket_ending(number)
  local units = number % 10
  if number - units ~= tens then tens, tens_text = number - units, format('_%d', number / 10) end
  return tens_text, DIGITS[units + 1]
end

local function new_claims(want)
  local claims, commits, bytes = {want = want, entries = {}, committed = 0}, {}, 0

  function claims.has_room()
    return #claims.entries < claims.want and bytes < MAX_BYTES
  end

  -- Adds the first entries of a list.
  function claims.add_all(entries, count)
    local stamped = claims.entries
    local before = #stamped
    for i = 1, count do
      local entry, most, last = entries[i], ticket_ending(before + i)
      stamped[before + i], bytes = stamp_opening .. most .. last .. '","entry":' .. entry .. '}}', bytes + #entry
    end
  end

  -- Returns what follows args.ticket in the claim's ticket.
  function claims.add(entry)
    claims.add_all({entry}, 1)
    local most, last = ticket_ending(#claims.entries)
    return most .. last
  end

  function claims.on_commit(remove)
    commits[#commits + 1] = remove
  end

  function claims.commit()
    local count, removals = #claims.entries, commits
    if count > claims.committed then call('LPUSH', processing_list(), unpack(claims.entries, claims.committed + 1)) end
    claims.committed, commits = count, {}
    for _, remove in ipairs(removals) do remove() end
  end

  return claims
end

-- How many entries at the front count as read. None do if another program has evidently changed
-- the list. That takes a closer look where it could let an older debounced job replace a newer one.
local function count_read(p, entries)
  local read = p.to - p.front
  local length = read > 0 and call('LLEN', queue) or 0
  if read >= length then return read == length and read or 0 end
  for i = 1, #entries do
    if find(entries[i], 'bounce"', 1, true) and needs_reading(entries[i]) then
      return (p.last == '-' or fingerprint(call('LINDEX', queue, -read)) == p.last) and read or 0
    end
  end
  return read
end

-- Claims from the queue itself, up to the first entry whose fields have yet to take effect.
local function claim_from_queue(claims)
  local entries, oversized_bytes = read_front(queue, claims.want - #claims.entries)
  if oversized_bytes then
    bury_oversized(oversized_bytes)
    claims.buried = oversized_bytes
  end
  local p, count = progress(), #entries
  if count == 0 then return end
  local read = count_read(p, entries)
  local stop = first_to_read(entries, 1, min(count, read, p.from - p.front)) or first_to_read(entries, read + 1, count)
  if stop then count, claims.stopped = stop - 1, true end
  if count == 0 then return end

  claims.dates = read > 0 and date_entries(0, count, #claims.entries) or nil
  claims.add_all(entries, count)
  claims.on_commit(function()
    call('LTRIM', queue, '0', whole(-count - 1))
    note_taken(count)
  end)
end
