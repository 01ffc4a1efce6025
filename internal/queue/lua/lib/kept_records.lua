-- The records of a queue's finished jobs are one list of batches, oldest first. A batch has each record's length on
-- a line, and then its bytes. Each batch has a number, which counts on as the list is trimmed, and a hash leads
-- from a digest of a record's ref and of its id to that number.
--
-- A second list describes the batches, so that trimming reads no record. Each has at_ms, its names, and the
-- totals before and after it. A total is a list of four numbers: records, bytes, successes and batches.
-- include: keygroup
local kept_records, record_names, record_batches = key('records'), key('records:names'), key('records:batches')
local NAME_LENGTH = 8
-- What Redis needs beside the bytes themselves, for each name and for each batch.
local NAME_OVERHEAD, BATCH_OVERHEAD = 80, 60

local function record_batch(index)
  local packed = call('LINDEX', record_batches, index)
  return packed and cmsgpack.unpack(packed)
end

-- Returns the totals before the oldest record and after the newest, and the oldest batch, if there is one.
local function record_totals()
  local oldest = record_batch(0)
  if not oldest then return {0, 0, 0, 0}, {0, 0, 0, 0} end
  return oldest.before, record_batch(-1).after, oldest
end

local function drop_all_records()
  call('UNLINK', kept_records, record_names, record_batches)
end

-- The keys end by themselves, also when nobody serves the queue any more.
local function expire_records_in(ms)
  for _, part in ipairs({kept_records, record_names, record_batches}) do call('PEXPIRE', part, whole(ms)) end
end

-- Each of `batches` has records, their names, their count, and how many of them are successes.
local function add_records(batches)
  local newest = record_batch(-1)
  if not newest then drop_all_records() end -- Redis may have evicted only some of the keys.
  local before = newest and newest.after or {0, 0, 0, 0}
  for _, batch in ipairs(batches) do
    local names, index, number = batch.names, {}, whole(before[4])
    local count = #names / NAME_LENGTH
    for i = 1, count do
      index[2 * i - 1] = sub(names, (i - 1) * NAME_LENGTH + 1, i * NAME_LENGTH)
      index[2 * i] = number
    end
    local bytes = BATCH_OVERHEAD + count * NAME_OVERHEAD + #batch.records
    local after = {before[1] + batch.count, before[2] + bytes, before[3] + batch.successes, before[4] + 1}
    bulk('HSET', record_names, index)
    call('RPUSH', kept_records, batch.records)
    call('RPUSH', record_batches, cmsgpack.pack({at_ms = now_ms(), names = names, before = before, after = after}))
    before = after
  end
end

-- Drops the oldest batch. `total` is the one after the newest. A name stays if a later record has it too.
local function drop_record_batch(batch, total)
  if batch.after[1] == total[1] then return drop_all_records() end
  local names, unused = {}, {}
  for at = 1, #batch.names, NAME_LENGTH do names[#names + 1] = sub(batch.names, at, at + NAME_LENGTH - 1) end
  local own = whole(batch.before[4])
  for i, number in ipairs(call('HMGET', record_names, unpack(names))) do
    if number == own then unused[#unused + 1] = names[i] end
  end
  bulk('HDEL', record_names, unused)
  call('LTRIM', kept_records, whole(batch.after[4] - total[4]), -1)
  call('LTRIM', record_batches, 1, -1)
end
