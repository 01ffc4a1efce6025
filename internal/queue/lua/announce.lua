-- Drops some keys of the queue's, maybe none, and announces events. Returns how many keys there were.
local source = arg()
local first, last = section()
local dropped = first <= last and call('UNLINK', unpack(ARGV, first, last)) or 0
ignore_maxmemory()
announce(source, now_ms(), ARGV, section())
return dropped
