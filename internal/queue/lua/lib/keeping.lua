-- The effects that keep records and transcripts. They come after everything else and cannot fail
-- the script, so no odd key and no ACL can harm a job through them. Their first error goes into keeping_fault.
--
-- In:  keeping, with the limits that trim takes, and max_log
-- include: effects
local keeping_fault

-- A call without these effects does not pay for their definitions.
local function use_keeping()
  -- include: trim
  local function define(name, apply)
    define_effect(name, {notify = function(list)
      local ok, fault = pcall(apply, list)
      if not ok then keeping_fault = keeping_fault or type(fault) == 'table' and fault.err or fault end
    end})
  end
  local function define_each(name, apply)
    define(name, function(list)
      for _, effect in ipairs(list) do apply(effect) end
      renew_transcript_lists()
    end)
  end

  define_each('write_transcript', write_transcript)
  define_each('keep_cron_run', keep_cron_run)
  define('keep_records', function(list)
    for _, kept in ipairs(list) do
      kept.records = long(kept.records)
      local transcript = kept.transcript_of and read_transcript(kept.transcript_of)
      if transcript then kept.records = whole(#kept.records + #transcript) .. '\n' .. kept.records .. transcript end
    end
    add_records(list)
    expire_records_in(args.keeping.for_ms)
  end)
  define_each('end_transcript', function(ended) end_transcript(ended.ref, ended.lasts) end)

  args.effects.trim = {}
  define('trim', function() trim(args.keeping) end)
end
if args.keeping then use_keeping() end
