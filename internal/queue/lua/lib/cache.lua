-- A cache key holds either '=' and a result, or '>' and the owner and ticket of the claim
-- that is computing the result.
-- include: keygroup, effects

-- Returns the result if there is one, and otherwise whether another claim is computing it.
local function read_cache(cache)
  local cached = call_on('string', 'GET', key(cache.name)) or ''
  if sub(cached, 1, 1) == '=' then return cached end
  local owner = cached ~= cache.claim and match(cached, '^>(%S+)')
  return nil, owner and call('HEXISTS', key('state'), 'owner:' .. owner) == 1
end

-- A key that no longer names the claim was dropped meanwhile, and stays dropped.
define_effect('release_cache', {
  apply = function(releases)
    for _, cache in ipairs(releases) do
      if redis.pcall('GET', key(cache.name)) == cache.claim then
        if cache.result then
          call('SET', key(cache.name), cache.result, 'PX', cache.ttl)
        else
          call('DEL', key(cache.name))
        end
      end
    end
  end,
})
