-- Ends a gateway's lease at its own wish. The reaper deals with whatever it leaves.
local gateway = args.gateway
if call('ZREM', liveGateways, gateway) == 1 then call('SADD', lostGateways, gateway) end
call('DEL', gatewayKey(gateway, 'effects'), gatewayKey(gateway, 'window'))
