-- Shows an owner a page of its list, oldest first. The first page also takes the
-- call's number, which voids every earlier call that is still on its way.
--
-- Returns {'fenced'}, {'stale', the mark's number} or {'ok', now, entries held, the page}.
local owner, number, joining, skip = arg(), tonumber(arg()), arg() == '1', tonumber(arg())
local list = key('processing:' .. owner)

local mark = call('HGET', key('state'), 'owner:' .. owner)
if not mark and not joining then return {'fenced'} end
local last, held = parse_mark(mark or '0 0')
if last > number or (skip > 0 and last ~= number) then return {'stale', last} end

held = math.min(held, call('LLEN', list))
ignore_maxmemory()
set_mark(owner, number, held)
return {'ok', now_ms(), held, tail(list, skip, held - skip)}
