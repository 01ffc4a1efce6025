-- Shows the next batch of a queue that is not paused, for route. Returns {now, its digest, the entries}.
local entries = call('HEXISTS', key('state'), 'paused') == 1 and {} or tail(queue, 0, MAX_ENTRIES)
return {now_ms(), digest(entries), entries}
