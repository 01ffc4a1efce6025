-- A wait can keep its queue or its key from starting jobs. For the queue, the state's field "hold" has
-- the millisecond at which that ends and its length. For a key, hold:KEY has the length and lasts as long.
-- include: resuming, restrictions

-- When the queue's hold ends, or nil if it has none. More than its length is left only after Redis's clock has stepped back.
local function queue_held_until()
  local text = call('HGET', key('state'), 'hold')
  local ends, length = match(text or '', '^(%d+) (%d+)$')
  if ends and ends - now_ms() > 0 and ends - now_ms() <= length + 1000 then return tonumber(ends) end
  if not text then return nil end
  call('HDEL', key('state'), 'hold')
  check_suspended()
  resume_due() -- The job that asked for the hold is the first to run again.
end

define_effect('hold', {
  check = check_suspended,
  apply = function(holds)
    for _, hold in ipairs(holds) do
      local length, ends = hold.for_ms, now_ms() + hold.for_ms
      if hold.key and length > call('PTTL', key('hold:' .. hold.key)) then
        call('SET', key('hold:' .. hold.key), whole(length), 'PX', whole(length))
        restrict(ends)
      elseif not hold.key and ends > (queue_held_until() or 0) then
        call('HSET', key('state'), 'hold', format('%d %d', ends, length))
      end
    end
  end,
})
