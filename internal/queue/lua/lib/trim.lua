-- Keeps a queue's records and transcripts within their time and their bytes.
-- include: transcripts, kept_records

-- A queue may have this much even if Redis is short of memory.
local LEAST_BYTES = 1048576

-- How many bytes Redis uses above a share of its memory. It is 0 if Redis does not say.
local function memory_excess(share)
  local info = redis.pcall('INFO', 'memory')
  if type(info) ~= 'string' then return 0 end
  local function field(name) return tonumber(match(info, '\n' .. name .. ':(%d+)')) or 0 end
  local limit = field('maxmemory') > 0 and field('maxmemory') or field('total_system_memory')
  return limit > 0 and max(0, field('used_memory') - field('mem_not_counted_for_evict') - share * limit) or 0
end

-- Drops what is over `limits`: for_ms (if records are kept) and bytes. With short_of_memory it also makes room in a Redis
-- that uses more than that share. The oldest go first, from whichever of the two kinds takes more bytes.
-- Returns the bytes that are left, whether it has stopped early, and the oldest batch of records.
local function trim(limits)
  local before, total, oldest = record_totals()
  local record_bytes, other_bytes, most, work = total[2] - before[2], transcript_bytes(), limits.bytes, 0
  if limits.short_of_memory and record_bytes + other_bytes > LEAST_BYTES then
    most = min(most, max(LEAST_BYTES, record_bytes + other_bytes - memory_excess(limits.short_of_memory)))
  end
  while work < 2 * MAX_ENTRIES do
    local over = record_bytes + other_bytes > most
    if oldest and (over and record_bytes >= other_bytes or limits.for_ms and oldest.at_ms + limits.for_ms <= now_ms()) then
      drop_record_batch(oldest, total)
      work, record_bytes = work + 1 + oldest.after[1] - oldest.before[1], total[2] - oldest.after[2]
      oldest = record_batch(0)
    elseif over then
      local ref = call('ZRANGE', transcripts, 0, 0)[1]
      if not ref then call('UNLINK', transcript_sizes) end -- Redis has evicted the list.
      work, other_bytes = work + 3, ref and other_bytes - drop_transcript(ref) or 0
    else
      return record_bytes + other_bytes, false, oldest
    end
  end
  return record_bytes + other_bytes, true, oldest
end
