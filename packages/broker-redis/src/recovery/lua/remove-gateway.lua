-- Removes the last traces of a lost gateway, once nothing is owed to it or by it. Returns 1 if it is gone.
local ended = require 'recovery/ended-gateways'
local keptBatches = require 'recovery/kept-batches'

local gateway = args.gateway
local function key(name) return gatewayKey(gateway, name) end

call('DEL', key('effects'), key('window'))
if keptBatches(gateway)[1] or call('EXISTS', key('sessions'), key('leftovers'), key('owed'), key('users')) > 0 then return 0 end
call('DEL', key('last-batch'), key('claim'), key('usage'), key('patches'))
if call('SREM', lostGateways, gateway) == 0 then return 0 end
ended.add(gateway)
return 1
