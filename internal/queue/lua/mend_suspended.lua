-- Forgets the suspended jobs whose entries another program has deleted, a batch at a time. Then it
-- has the families checked whose parents these may have been.
--
-- In:  rank (where to go on in suspended:order), mending (an earlier call has found something to mend)
-- Out: more, rank
-- include: suspended
local count = call_on('hash', 'HLEN', suspended)
local lacking = call_on('zset', 'ZCARD', suspended_order) > count
local refs = lacking and call('ZRANGE', suspended_order, args.rank, args.rank + MAX_ENTRIES - 1) or {}
if #refs > 0 then
  check_suspended()
  local gone = {}
  for _, ref in ipairs(refs) do gone[#gone + 1] = call('HEXISTS', suspended, ref) == 0 and ref or nil end
  ignore_maxmemory()
  forget_suspended(gone)
  return reply({more = true, rank = args.rank + #refs - #gone})
end
if not args.mending then return reply() end

local ids = call_on('zset', 'ZRANGE', key('families'), '(' .. whole(now_ms()), '+inf', 'BYSCORE', 'LIMIT', 0, MAX_ENTRIES)
if #ids > 0 then ignore_maxmemory() end
for _, id in ipairs(ids) do call('ZADD', key('families'), whole(now_ms()), id) end
return reply({more = #ids > 0, rank = args.rank})
