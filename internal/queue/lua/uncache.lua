-- Drops the given cache keys, and with the last batch announces it. Returns how many there were.
local source = arg()
local first, last = section()
local dropped = first <= last and call('UNLINK', unpack(ARGV, first, last)) or 0
ignore_maxmemory()
announce(source, now_ms(), ARGV, section())
return dropped
