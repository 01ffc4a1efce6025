-- include: unique

-- A job that an operator has moved to a later time keeps its value until after that time.
define_effect('keep_unique', {
  check = function(values)
    for _, v in ipairs(values) do v.marker, v.holder, v.accepted, v.ended = read_unique(v.value) end
  end,
  apply = function(values)
    for _, v in ipairs(values) do
      if v.holder == v.ref and not v.ended then call('PEXPIRE', v.marker, v.ttl) end
    end
  end,
})
