-- A gateway's lease runs only while Redis is serving someone. Whoever is first back after an outage moves every lease on by
-- its length, so a dead gateway's still ends between outages that keep coming. A step of Redis's clock is treated alike.
return function(leaseMs)
  local time = now()
  local last = call('SET', liveGateways .. ':served', digits(time), 'GET')
  local gapMs = last and time - last or math.huge
  if gapMs >= 0 and gapMs < OUTAGE_MS then return end
  local leases = call('ZRANGE', liveGateways, 0, -1, 'WITHSCORES')
  for at = 1, #leases, 2 do call('ZADD', liveGateways, math.min(leases[at + 1] + gapMs, time + leaseMs), leases[at]) end
end
