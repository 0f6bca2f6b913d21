-- Queues the last events of a lost gateway's connections, if they have any, and forgets the leftovers that they came from.
-- Returns 1, or 0 if another reaper has used the batch's number, and so made the caller's view stale.
local addBatch = require 'queue/add-batch'

local gateway = args.gateway
if call('SISMEMBER', lostGateways, gateway) == 0 then return 0 end
if args.batch and addBatch(gateway, args.batch) ~= 'queued' then return 0 end
for _, connection in ipairs(args.connections) do call('HDEL', gatewayKey(gateway, 'leftovers'), connection) end
return 1
