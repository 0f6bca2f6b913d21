--[[
  Registers a gateway, or renews its lease.

  Arguments: gateway; the lease in ms; the epoch that it last saw, or ''; an epoch to begin if there is none.
  Returns the epoch, and 'live' or 'reaped'. A new epoch means that Redis came back empty.
]]
--- @include recovery/outage

local gateway, leaseMs, known, fresh = arg(), count(), arg(), arg()
local epoch = call('SET', prefix .. 'epoch', fresh, 'NX', 'GET') or fresh
extendLeasesAfterOutage(leaseMs)

if epoch == known and not call('ZSCORE', liveGateways, gateway) then return { epoch, 'reaped' } end
-- Workers of the previous release record a bind only for a gateway that has this mark.
if call('ZADD', liveGateways, now() + leaseMs, gateway) == 1 then call('HSET', gatewayKey(gateway, 'window'), 'listsUsers', '1') end
return { epoch, 'live' }
