-- Registers a gateway, or renews its lease.
-- Returns the epoch, and 'live' or 'reaped'. A new epoch means that Redis came back empty.
local extendLeasesAfterOutage = require 'recovery/outage'

local gateway, leaseMs = args.gateway, args.leaseMs
local epoch = call('SET', prefix .. 'epoch', args.freshEpoch, 'NX', 'GET') or args.freshEpoch
extendLeasesAfterOutage(leaseMs)

if epoch == args.knownEpoch and not call('ZSCORE', liveGateways, gateway) then return { epoch, 'reaped' } end
-- Workers of the previous release record a bind only for a gateway that has this mark.
if call('ZADD', liveGateways, now() + leaseMs, gateway) == 1 then call('HSET', gatewayKey(gateway, 'window'), 'listsUsers', '1') end
return { epoch, 'live' }
