-- The bytes that each protocol holds in each share, as fields SHARE:PROTOCOL. State is counted for each gateway apart,
-- so that the count goes with the gateway. What actors hold is counted apart too, in fields with a third part.
local key = prefix .. 'usage'

-- A count never falls below 0, so removing what was stored before it was counted does no harm.
local function add(hash, field, bytes)
  if bytes ~= 0 and call('HINCRBY', hash, field, digits(bytes)) < 0 then call('HSET', hash, field, 0) end
end

local function queueField(queue)
  if queue == COMPLETION_QUEUE then return 'completions:' end
  local kind, protocol = string.match(queue, '^(%l+)%-v%d+%-(.*)')
  return (kind == 'tasks' and 'posts:' or 'queued:') .. protocol .. (kind == 'input' and '' or ':' .. kind .. '-jobs')
end

-- Counts a job for this many bytes, in place of its 'size'.
local function resizeJob(queue, job, bytes)
  add(key, queueField(queue), bytes - (call('HGET', job, 'size') or 0))
end

return { key = key, add = add, queueField = queueField, resizeJob = resizeJob }
