-- Records that the ticks which take.lua handed out are dealt with. It leaves alone a schedule
-- that has since been deleted, given another timing, or finished by another instance.
--
-- In:  names, and for each: since_ms and taken_ms (as they were handed out), through_ms, due_ms
-- include: schedules
check_types()
for i, text in ipairs(call('HMGET', records, unpack(args.names))) do
  local r = parse_record(text)
  if r and r.since == args.since_ms[i] and r.taken == args.taken_ms[i] then
    r.through, r.taken = args.through_ms[i], 0
    if r.furthest <= r.through then r.furthest = 0 end
    change(args.names[i], r, args.due_ms[i])
  end
end
ignore_maxmemory()
write_changes()
return reply()
