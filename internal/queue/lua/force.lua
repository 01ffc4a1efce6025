-- Runs one small bookkeeping write on KEYS[1], even if Redis is full.
ignore_maxmemory()
return call(ARGV[1], KEYS[1], unpack(ARGV, 2))
