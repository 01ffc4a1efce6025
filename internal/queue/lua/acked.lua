-- Shortens the life of markers whose source has let go of their jobs.
--
-- In:  tokens, ttl_ms
-- Out: nothing
-- include: keygroup
for _, token in ipairs(args.tokens) do call('PEXPIRE', key('sent:' .. token), args.ttl_ms) end
return reply()
