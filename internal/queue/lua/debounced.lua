-- Shows the jobs that new ones with these debounce names would replace.
--
-- In:  names
-- Out: pending, with the name and `since` of each that has such a job, and `number` if its entry fits
--      The entries are those jobs.
-- include: debounce
local pending, entries, bytes = {}, {}, 0
for _, name in ipairs(args.names) do
  local copy = debounce_prefix.copy .. name
  if call('EXISTS', copy) == 1 then
    local job = {name = name, since = tonumber(match(call_on('string', 'GET', debounce_prefix.latest .. name) or '', ' (%d+)$'))}
    if bytes < 4 * MAX_BYTES then
      job.number = #entries + 1
      entries[job.number] = call_on('string', 'GET', copy)
      bytes = bytes + #entries[job.number]
    end
    pending[#pending + 1] = job
  end
end
return reply({pending = pending[1] and pending}, entries)
