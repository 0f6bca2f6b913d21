-- Stores a live gateway's session records again after Redis has lost them, unless a commit has stored newer ones.
local usage = require 'usage/counts'

local gateway = args.gateway
if not call('ZSCORE', liveGateways, gateway) then return end
for _, session in ipairs(args.sessions) do
  if call('HSETNX', gatewayKey(gateway, 'sessions'), session.connection, session.record) == 1 then
    usage.add(gatewayKey(gateway, 'usage'), 'state:' .. session.protocol, session.stateBytes)
  end
end
