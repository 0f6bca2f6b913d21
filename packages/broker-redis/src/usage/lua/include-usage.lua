-- The bytes that each protocol holds in each share, as fields SHARE:PROTOCOL. State is counted for each gateway apart,
-- so that the count goes with the gateway. What actors hold is counted apart too, in fields with a third part.
local usageKey = prefix .. 'usage'
-- The bytes in each actor's inbox and mailbox that is not empty, as members inbox:PROTOCOL@NAME and mailbox:PROTOCOL@NAME.
local actorWeights = prefix .. 'actors:weights'

-- A count never falls below 0, so removing what was stored before it was counted does no harm.
local function addUsage(key, field, bytes)
  if bytes ~= 0 and call('HINCRBY', key, field, digits(bytes)) < 0 then call('HSET', key, field, 0) end
end

-- A queue's protocol, or '' for completions.
local function protocolOf(queue)
  return string.match(queue, '^%l+%-v%d+%-(.*)') or ''
end

local function isActorQueue(queue)
  return string.sub(queue, 1, 7) == 'actors-'
end

local function queueField(queue)
  if queue == COMPLETION_QUEUE then return 'completions:' end
  local kind, protocol = string.match(queue, '^(%l+)%-v%d+%-(.*)')
  return (kind == 'tasks' and 'posts:' or 'queued:') .. protocol .. (kind == 'input' and '' or ':' .. kind .. '-jobs')
end

local function everyGateway()
  local gateways = call('ZRANGE', liveGateways, 0, -1)
  for _, gateway in ipairs(call('SMEMBERS', lostGateways)) do gateways[#gateways + 1] = gateway end
  return gateways
end

-- Whether Redis stays below a part of maxmemory if it holds this many more bytes. The caller has read its memory
-- shortly before, and all that other scripts have admitted since is taken to be still there.
local function fits(reading, bytes, part)
  local used, limit, admitted = string.match(reading, '(%d+) (%d+) (%d+)')
  return not used or used + math.max(0, (call('GET', prefix .. 'admitted') or 0) - admitted) + bytes < limit * part
end
