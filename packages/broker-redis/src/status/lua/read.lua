-- Reads a whole deployment at one instant. It writes nothing, reads no payload, and takes no longer for a deep queue.
-- Returns what `StatusReply` in status.ts lists.
local actorReport = require 'actors/report'
local everyGateway = require 'recovery/every-gateway'
local jobs = require 'queue/jobs'
local locks = require 'lock/locks'
local usage = require 'usage/counts'
local usageReport = require 'usage/report'

local time, members, names = now(), require('status/members').read(), { [COMPLETION_QUEUE] = true }

for _, each in ipairs(members) do
  local member = cjson.decode(each[3])
  for _, name in ipairs(member.fills) do names[name] = true end
  for _, name in ipairs(member.takes) do names[name] = true end
end

-- A dead gateway announces nothing, yet its batches may still wait. A sample of them names their queues.
for _, gateway in ipairs(everyGateway()) do
  local sample = call('HRANDFIELD', gatewayKey(gateway, 'batches'), 50, 'WITHVALUES')
  for at = 2, #sample, 2 do names[sample[at]] = true end
end

-- Actors outlive every process that knows of them.
for _, field in ipairs(call('HKEYS', usage.key)) do
  local protocol = string.match(field, '^%l+:(.*):actors$')
  if protocol and call('HGET', usage.key, field) ~= '0' then names[ACTOR_QUEUE .. protocol] = true end
end

-- Nobody names a queue whose workers have gone or were rolled back, so each protocol's other queues are looked for.
local endings = {}
for name in pairs(names) do endings[#endings + 1] = string.match(name, '^%l+(%-v%d+%-.+)') end
for _, ending in ipairs(endings) do
  for _, kind in ipairs({ 'input', 'actors', 'tasks' }) do
    local q = queueKey(kind .. ending)
    if not names[kind .. ending] and call('EXISTS', q .. 'wait', q .. 'prioritized', q .. 'active', q .. 'delayed') > 0 then
      names[kind .. ending] = true
    end
  end
end

local function age(q, id)
  return id and math.max(0, time - (call('HGET', q .. id, 'timestamp') or time)) or 0
end

-- BullMQ pushes jobs on the left of its lists.
local queues, actors = {}, {}
for name in pairs(names) do
  local protocol = string.match(name, '^actors%-v%d+%-(.*)')
  if protocol then actors[#actors + 1] = actorReport(protocol, time) end
  local q = queueKey(name)
  local waitedMs = math.max(age(q, call('LINDEX', q .. 'wait', -1)), age(q, call('ZRANGE', q .. 'prioritized', 0, 0)[1]))
  local due = jobs.due(q, time, 1)
  queues[#queues + 1] = {
    name, call('LLEN', q .. 'wait') + call('ZCARD', q .. 'prioritized'), call('LLEN', q .. 'active'),
    call('ZCARD', q .. 'delayed'), math.max(waitedMs, time - (due[2] or time)), age(q, call('LINDEX', q .. 'active', -1)),
    call('HGET', q .. 'meta', 'paused') and 1 or 0,
  }
end

local function lock(name)
  return call('MGET', locks.keyOf(name), locks.keyOf(name) .. ':fence')
end

local parked = call('HLEN', prefix .. 'parked') + (call('HGET', usage.key, 'tail-frames') or 0)
return { members, queues, lock('leader'), lock('completer'), parked, usageReport(), actors, call('ZCARD', liveGateways) }
