-- Looks names up in the index of a scheduled set.
--
-- In:  shared, names, id_hashes, most
-- Out: size (of the set), indexed (the size of the index), doubt, too_many (more than `most` match)
--      refs and scores, of the matches
-- include: scheduled
local out = {
  size = call_on('zset', 'ZCARD', scheduled_set),
  indexed = call_on('zset', 'ZCARD', index_times),
  doubt = call('EXISTS', index_doubt) == 1,
}
if out.indexed == 0 then return reply(out) end

local candidates = args.names
for _, hash in ipairs(args.id_hashes or {}) do
  out.too_many = #candidates + call_on('zset', 'ZCOUNT', index_ids, hash, hash) > args.most
  if out.too_many then return reply(out) end
  for _, ref in ipairs(call('ZRANGE', index_ids, hash, hash, 'BYSCORE')) do candidates[#candidates + 1] = ref end
end

local refs, scores = {}, {}
for _, ref in ipairs(candidates) do
  local score = call('ZSCORE', index_times, ref)
  if score then refs[#refs + 1], scores[#scores + 1] = ref, score end
end
out.refs, out.scores = refs[1] and refs, scores[1] and scores
return reply(out)
