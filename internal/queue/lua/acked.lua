-- Shortens the life of the markers of stream entries that have been acknowledged.
local ttl = arg()
for i = 2, #ARGV do call('PEXPIRE', key('sent:' .. ARGV[i]), ttl) end
return 1
