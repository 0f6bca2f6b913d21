-- Removes the last traces of a lost gateway, once nothing is owed to it or by it. Returns 1 if it is gone.
local gateway = args.gateway
local function key(name) return gatewayKey(gateway, name) end

call('DEL', key('effects'), key('window'))
if call('EXISTS', key('batches'), key('runs'), key('sessions'), key('leftovers'), key('owed'), key('users')) > 0 then return 0 end
call('DEL', key('last-batch'), key('claim'), key('usage'), key('patches'))
return call('SREM', lostGateways, gateway)
