-- The limits of each key under per_key.
local NO_LIMITS = {max_running = 0, limit = 0, window = 0}

-- The key of a lane within an ancestor's turn is \253, the family, a colon and the jobs' own key.
local function own_key(name)
  return byte(name) == 253 and match(name, ':(.*)$') or name
end

-- The rule of every key, if there are no overrides.
local only_rule = args.rules and not next(args.rules.exact) and not args.rules.patterns[1] and args.rules.default

-- A key's {max_running, limit, window, ordered} by args.rules, where 0 means no limit.
local function rule_for(name)
  local rules = args.rules
  if not rules or name == '' then return NO_LIMITS end
  if only_rule then return only_rule end
  name = own_key(name)
  if rules.exact[name] then return rules.exact[name] end
  for _, p in ipairs(rules.patterns) do
    if #name >= #p.prefix + #p.suffix and sub(name, 1, #p.prefix) == p.prefix
      and sub(name, #name - #p.suffix + 1) == p.suffix then return p.rule end
  end
  return rules.default
end

-- A key that runs one job at a time waits with its first job, for a lock or any other gate.
local function is_serial(name)
  return rule_for(name).max_running == 1
end
