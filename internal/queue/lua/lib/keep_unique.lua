-- include: unique

-- A job that an operator has moved to a later time keeps its value until after that time.
define_effect('keep_unique', {
  check = function(values)
    for _, v in ipairs(values) do read_unique(v.value) end
  end,
  apply = function(values)
    for _, v in ipairs(values) do
      local holder, _, ended = parse_unique(read_unique(v.value))
      if holder == v.ref and not ended then call('PEXPIRE', unique_prefix .. v.value, v.ttl) end
    end
  end,
})
