-- Claiming. Each source of jobs first reads its entries, and removes them only when all
-- of them are in the owner's processing list.
-- include: lists, owners, oversized

-- The stamp stores the job's ref before its handler starts, and job.Read undoes it.
-- A large entry is wrapped whole, which spares Redis one copy of it.
local stamp_opening = '{"jobd":{"claim":"' .. args.ticket
local function stamp(entry, suffix)
  local first, second = byte(entry, 1, 2)
  if first == 123 and second == 34 and #entry < MAX_BYTES then return stamp_opening .. suffix .. '"},' .. sub(entry, 2) end
  return stamp_opening .. suffix .. '","entry":' .. entry .. '}}'
end

local function new_claims(want)
  local claims, commits, bytes = {want = want, entries = {}, committed = {}}, {}, 0

  function claims.has_room()
    return #claims.entries < claims.want and bytes < MAX_BYTES
  end

  -- Returns the claim's ticket.
  function claims.add(entry)
    local suffix = format('_%d', #claims.entries + 1)
    claims.entries[#claims.entries + 1], bytes = stamp(entry, suffix), bytes + #entry
    return args.ticket .. suffix
  end

  function claims.on_commit(remove)
    commits[#commits + 1] = remove
  end

  function claims.commit()
    bulk('LPUSH', processing_list(), claims.entries)
    claims.committed = claims.entries
    for _, remove in ipairs(commits) do remove() end
  end

  return claims
end

local function claim_from_queue(claims)
  local entries, oversized_bytes = read_front(queue, 0, claims.want - #claims.entries, stamp)
  if oversized_bytes then
    bury_oversized(oversized_bytes)
    claims.buried = oversized_bytes
  end
  local count = #entries
  if count == 0 then return end
  if #claims.entries == 0 then
    claims.entries = entries
  else
    for _, entry in ipairs(entries) do claims.entries[#claims.entries + 1] = entry end
  end
  claims.on_commit(function()
    call('LTRIM', queue, 0, -count - 1)
    call('HINCRBY', key('state'), 'taken', count)
  end)
end
