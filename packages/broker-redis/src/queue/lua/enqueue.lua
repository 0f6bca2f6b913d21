-- Queues a live gateway's batches. The gateway has already checked that their protocols have room.
-- Returns how many jobs wait ahead of the first quiet batch; 'unknown' if the gateway is not registered; or 'missing' if
-- a blob must be sent again.
local addBatch = require 'queue/add-batch'

if not call('ZSCORE', liveGateways, args.gateway) then return 'unknown' end

for at = 1, #args.batches do
  if addBatch(args.gateway, args.batches[at]) == 'missing' then return 'missing' end
end
return require('queue/jobs').ahead or 0
