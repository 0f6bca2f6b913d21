-- After an outage every lease looks expired, so whoever is first back gives each gateway a whole new one. The same
-- follows a step of Redis's clock: a step forward expires the key, and a step back leaves it a time from the future.
return function(leaseMs)
  local time = now()
  local last = call('SET', liveGateways .. ':watch', time, 'PX', OUTAGE_MS, 'GET')
  if last and tonumber(last) < time + OUTAGE_MS then return end
  for _, gateway in ipairs(call('ZRANGE', liveGateways, 0, -1)) do call('ZADD', liveGateways, time + leaseMs, gateway) end
end
