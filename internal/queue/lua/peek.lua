-- Shows the next batch of a queue that is not paused, for route.
--
-- In:  source
-- Out: now_us, digest, buried (the size of an oversized entry that was first)
--      The entries are the batch.
-- include: digest, oversized
local entries, oversized_bytes = {}, nil
if call('HEXISTS', key('state'), 'paused') == 0 then entries, oversized_bytes = read_front(queue, 0, MAX_ENTRIES) end
if oversized_bytes then bury_oversized(oversized_bytes) end
return reply({now_us = now_us(), digest = digest(entries), buried = oversized_bytes}, entries)
