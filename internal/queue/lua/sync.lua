-- Shows an owner a page of its processing list, oldest first. The first page also takes
-- the call's number, which voids every earlier call that is still on its way.
--
-- In:  owner, number, joining, skip
-- Out: status ('ok', 'fenced' or 'stale'), number (if stale), now_us, claims (how many in all)
--      The entries are the page.
-- include: lists, owners
local list = processing_list()

local owner_state = call_on('hash', 'HGET', key('state'), 'owner:' .. args.owner)
if not owner_state and not args.joining then return reply({status = 'fenced'}) end
local last_call, claims = parse_owner_state(owner_state or '0 0')
if last_call > args.number or (args.skip > 0 and last_call ~= args.number) then
  return reply({status = 'stale', number = last_call})
end

claims = min(claims, call_on('list', 'LLEN', list))
ignore_maxmemory()
set_owner_state(args.number, claims)
-- Every claim has to be shown, even one that its stamp has made oversized.
return reply({status = 'ok', now_us = now_us(), claims = claims}, read_run(list, args.skip, min(claims - args.skip, MAX_ENTRIES)))
