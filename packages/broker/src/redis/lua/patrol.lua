--[[
  Looks for the dead: requeues jobs whose leases have run out, and ends the leases of silent gateways.

  Arguments: the least ms between checks of a queue; a gateway's lease in ms; '1' if the caller may end leases; a list
  of queues.
  Returns the lost gateways that the caller should now reap.
]]
--- @include watch
--- @bullmq moveStalledJobsToWait

local intervalMs, leaseMs, mayEndLeases, time = arg(), count(), arg() == '1', now()
keepWatch(leaseMs)

-- A stall proves no guilt, so BullMQ is never allowed to fail a job for it.
local ENDLESS_STALLS = 2 ^ 52

for _ = 1, count() do
  local q = prefix .. arg() .. ':'
  if call('EXISTS', q .. 'active') == 1 then
    moveStalledJobsToWait(
      { q .. 'stalled', q .. 'wait', q .. 'active', q .. 'stalled-check', q .. 'meta', q .. 'paused', q .. 'marker',
        q .. 'events', q .. 'repeat' },
      { ENDLESS_STALLS, q, time, intervalMs })
  end
end

if mayEndLeases then
  for _, gateway in ipairs(call('ZRANGE', liveGateways, 0, time, 'BYSCORE')) do
    call('ZREM', liveGateways, gateway)
    call('SADD', lostGateways, gateway)
  end
end

-- Reaping is safe to do twice; the claim only saves the work.
local claimed = {}
for _, gateway in ipairs(call('SMEMBERS', lostGateways)) do
  if call('SET', gatewayKey(gateway, 'claim'), 1, 'NX', 'PX', 500) then claimed[#claimed + 1] = gateway end
end
return claimed
