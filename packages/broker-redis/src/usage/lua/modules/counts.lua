-- The bytes that each protocol holds in each share, as fields SHARE:PROTOCOL. State is counted for each gateway apart,
-- so that the count goes with the gateway. What actors hold is counted apart too, in fields with a third part.
local key = prefix .. 'usage'
-- The bytes in each actor's inbox and mailbox that is not empty, as members inbox:PROTOCOL@NAME and mailbox:PROTOCOL@NAME.
local actorWeights = prefix .. 'actors:weights'

-- A count never falls below 0, so removing what was stored before it was counted does no harm.
local function add(hash, field, bytes)
  if bytes ~= 0 and call('HINCRBY', hash, field, digits(bytes)) < 0 then call('HSET', hash, field, 0) end
end

-- A queue's protocol, or '' for completions.
local function protocolOf(queue)
  return string.match(queue, '^%l+%-v%d+%-(.*)') or ''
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

local function everyGateway()
  local gateways = call('ZRANGE', liveGateways, 0, -1)
  for _, gateway in ipairs(call('SMEMBERS', lostGateways)) do gateways[#gateways + 1] = gateway end
  return gateways
end

return {
  key = key, actorWeights = actorWeights,
  add = add, protocolOf = protocolOf, queueField = queueField, resizeJob = resizeJob, everyGateway = everyGateway,
}
