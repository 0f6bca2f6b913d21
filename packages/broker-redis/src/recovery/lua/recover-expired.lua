-- Requeues jobs whose leases have run out, expires groups' histories, and ends the leases of silent gateways.
-- Returns the lost gateways that the caller should now reap.
local bullmq = require 'queue/bullmq'
local extendLeasesAfterOutage = require 'recovery/outage'
local openHistory = require 'history/history'
local usage = require 'usage/counts'

local intervalMs, time = args.intervalMs, now()
extendLeasesAfterOutage(args.gatewayLeaseMs)

for _, queue in ipairs(args.queues) do
  local q = queueKey(queue)
  if call('EXISTS', q .. 'active', q .. 'delayed', q .. 'wait', q .. 'prioritized') == 0 then
    -- Whatever made the count drift, an empty queue holds nothing.
    call('HDEL', usage.key, usage.queueField(queue))
  else
    if args.mayRequeue then bullmq.requeueStalled(q, intervalMs) end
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
  if call('SET', gatewayKey(gateway, 'claim'), 1, 'NX', 'PX', intervalMs - 50) then claimed[#claimed + 1] = gateway end
end
return claimed
