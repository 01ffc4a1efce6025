-- A cache key holds either '=' and a result, or '>' and the owner and ticket of the claim
-- that is computing the result.
-- include: markers, effects

-- A key that no longer names the claim was dropped meanwhile, and stays dropped.
define_effect('release_cache', {
  apply = function(releases)
    local gone = {}
    for i = 1, #releases do
      local cache = releases[i]
      local marker = companion_prefix .. cache.name
      if redis.pcall('GET', marker) == cache.claim then
        if cache.result then
          call('SET', marker, cache.result, 'PX', text_of(cache.ttl))
        else
          gone[#gone + 1] = marker
        end
      end
    end
    delete_all(gone)
  end,
})
