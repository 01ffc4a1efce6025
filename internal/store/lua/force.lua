-- Runs one small bookkeeping write on KEYS[1], even if Redis is full.
--
-- In:  command, values (its arguments after the key)
-- include: keygroup
local KINDS = {HSET = 'hash', SADD = 'set', SETNX = 'string'}

if KINDS[args.command] then expect(KEYS[1], KINDS[args.command]) end
ignore_maxmemory()
call(args.command, KEYS[1], unpack(args.values))
return reply()
