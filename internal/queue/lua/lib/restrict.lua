-- The effects that open and close a key's breaker, and that keep the slot of an abandoned request.
-- include: restrictions, effects

define_effect('set_breaker', {
  check = check_all_turns,
  apply = function(breakers)
    for _, b in ipairs(breakers) do
      local state, _, probes = read_breaker(b.key)
      local at = now_ms() + (b.pause or 0)
      write_breaker(b.key, b.open and 'open' or 'ramp', at, state == 'open' and probes or 0)
      -- The key's priorities take turns to be first for a probe, so that none of them can hold it.
      local levels = priorities()
      local first = levels[(probes or 0) % #levels + 1]
      set_turns_of_keys({b.key}, (at + (b.open and #levels > 1 and PROBE_LEAD or 0)) * 1000)
      call('ZADD', turns_of(first), 'XX', whole(at * 1000), lane_for(b.key, first))
    end
  end,
})

local function abandoned_sets(request)
  return {key('abandoned'), request.key ~= '' and key('abandoned:' .. request.key) or nil}
end

define_effect('reserve_slot', {
  check = function(requests)
    for _, request in ipairs(requests) do
      for _, set in ipairs(abandoned_sets(request)) do expect(set, 'zset') end
    end
  end,
  apply = function(requests)
    for _, request in ipairs(requests) do
      for _, set in ipairs(abandoned_sets(request)) do
        call('ZREMRANGEBYSCORE', set, '-inf', whole(now_ms()))
        call('ZADD', set, whole(now_ms() + request.left), request.ticket)
        if call('PTTL', set) < request.left then call('PEXPIRE', set, request.left) end
      end
      restrict(now_ms() + request.left)
    end
  end,
})
