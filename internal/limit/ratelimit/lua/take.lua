-- Admits as many tokens, from the first, as the window (KEYS[1]) has room for.
--
-- In:  limit, window_us, tokens
-- Out: admitted, remaining, retry_after_us (if nothing remains)
-- include: window
local window, tokens = open_window(KEYS[1], args.limit, args.window_us, true), args.tokens or {}

-- A repeat of a call finds the tokens that it admitted, in the same order.
local repeated = 0
while repeated < #tokens and call('ZSCORE', window.set, tokens[repeated + 1]) do repeated = repeated + 1 end

local fresh = {unpack(tokens, repeated + 1, min(#tokens, repeated + window.room))}
admit_to_window(window, fresh)
return reply({
  admitted = repeated + #fresh, remaining = max(0, window.room),
  retry_after_us = window.room <= 0 and window_frees_at(window) - now_us() or 0,
})
