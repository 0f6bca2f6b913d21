-- Lists the live gateways, and the lost ones that are not yet wound up.
return function()
  local gateways = call('ZRANGE', liveGateways, 0, -1)
  for _, gateway in ipairs(call('SMEMBERS', lostGateways)) do gateways[#gateways + 1] = gateway end
  return gateways
end
