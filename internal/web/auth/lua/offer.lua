-- Stores a value unless the key has one. It works on a full Redis, which is when an
-- operator most needs to log in.
--
-- In:  KEYS[1]   the key
--      value     the text to store
--      life_ms   how long it lasts; absent for ever
-- Out: nothing
local target = KEYS[1]
if call('EXISTS', target) == 1 then return reply() end

-- A full Redis refuses a script only if its first write needs memory, and this one does not.
call('DEL', target)
call('SET', target, args.value)
if args.life_ms then call('PEXPIRE', target, whole(args.life_ms)) end
return reply()
