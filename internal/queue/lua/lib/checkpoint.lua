-- A checkpoint replaces a claim's entry in its owner's processing list.
-- include: effects, owners
define_effect('checkpoint', {
  apply = function(claims)
    local list = processing_list()
    for _, claim in ipairs(claims) do call('LSET', list, claim.index, long(claim.entry)) end
  end,
})
