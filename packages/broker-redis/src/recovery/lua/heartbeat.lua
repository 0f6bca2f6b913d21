-- Registers a gateway, or renews its lease. One that Redis has forgotten registers again, and one that has ended cannot.
-- Returns 'renewed', 'registered' or 'ended'.
local discountOutage = require 'recovery/outage'
local ended = require 'recovery/ended-gateways'

local gateway, leaseMs = args.gateway, args.leaseMs
discountOutage(leaseMs)

if not call('ZSCORE', liveGateways, gateway) and ended.has(gateway) then return 'ended' end
if call('ZADD', liveGateways, now() + leaseMs, gateway) == 0 then return 'renewed' end
-- Workers of the previous release record a bind only for a gateway that has this mark.
call('HSET', gatewayKey(gateway, 'window'), 'listsUsers', '1')
return 'registered'
