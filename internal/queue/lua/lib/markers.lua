-- Helpers for the small keys that follow a job, of which one call reads and writes many.
-- include: keygroup

-- Formatting a number is dear, also where a command does it, and a batch needs the same few again and again.
local texts = {}
local function text_of(n)
  local text = texts[n]
  if not text then
    text = whole(n)
    texts[n] = text
  end
  return text
end

-- Whether a marker's text begins with this ref and a space. A missing marker and an error do not.
local function is_about(text, ref)
  return type(text) == 'string' and byte(text, #ref + 1) == 32 and find(text, ref, 1, true) == 1
end

local function delete_all(keys)
  bulk('DEL', absent, keys)
end
