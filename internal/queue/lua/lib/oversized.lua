-- include: progress, events

local function announce_oversized(size)
  announce({{type = 'dead', data = format('{"id":"","ref":"","attempt":0,"duration":0,"error":"%d bytes is over the limit of 16 MiB"}', size)}})
end

-- Moves the queue's first entry, of this size, to the dead list without sending it anywhere.
local function bury_oversized(size)
  expect(key('dead'), 'list')
  ignore_maxmemory()
  call('LMOVE', queue, key('dead'), 'RIGHT', 'LEFT')
  note_taken(1)
  announce_oversized(size)
end
