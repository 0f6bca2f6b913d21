-- Requeues jobs whose leases have run out, expires groups' histories, ends the leases of silent gateways, and sweeps.
-- Returns what `PassReply` in recovery-loop.ts lists.
local bullmq = require 'queue/bullmq'
local discountOutage = require 'recovery/outage'
local openHistory = require 'history/history'
local usage = require 'usage/counts'

local intervalMs, time = args.intervalMs, now()
discountOutage(args.gatewayLeaseMs)

for _, queue in ipairs(args.queues) do
  local q = queueKey(queue)
  if call('EXISTS', q .. 'active', q .. 'delayed', q .. 'wait', q .. 'prioritized') > 0 then
    if args.mayEndLeases then bullmq.requeueStalled(q, intervalMs) end
    bullmq.correctDelays(q, time)
  end
end

for _, field in ipairs(call('HKEYS', usage.key)) do
  local protocol = string.match(field, '^history:(.*)')
  if protocol then openHistory(protocol).sweep(time, 200) end
end

if args.mayEndLeases then
  for _, gateway in ipairs(call('ZRANGE', liveGateways, 0, time, 'BYSCORE')) do
    call('ZREM', liveGateways, gateway)
    call('SADD', lostGateways, gateway)
  end
end

-- Reaping is safe to do twice; the claim only saves the work.
local claimed = {}
for _, gateway in ipairs(call('SMEMBERS', lostGateways)) do
  local claim, claimMs = gatewayKey(gateway, 'claim'), intervalMs - 50
  require('recovery/cap-expiry')(claim, claimMs)
  if call('SET', claim, 1, 'NX', 'PX', claimMs) then claimed[#claimed + 1] = gateway end
end

if args.actorOps then require('actors/storage').apply(args.actorOps, false) end
local isHurried, members = false, {}
for _, queue in ipairs(args.sweeps and args.queues or {}) do
  isHurried = require('recovery/sweep')(queue, time, members) or isHurried
end
return { claimed, isHurried and 1 or 0, members, members[1] and require('recovery/every-gateway')() or {} }
