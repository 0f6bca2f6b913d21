--[[
  Stores the events that a stopping gateway's connections leave behind. They belong to no share: they use the reserve.

  Arguments: a reading of memory; gateway; their size; a list of (connection, leftover).
  Returns 1, or 0 if they do not fit or the gateway is no longer live.
]]
--- @include usage/usage

local reading, gateway, bytes = arg(), arg(), count()
-- What lies above this is left for quiet clients, and for the work that will remove the leftovers.
if not call('ZSCORE', liveGateways, gateway) or not fits(reading, 4 * bytes, 0.9) then return 0 end
call('INCRBY', prefix .. 'admitted', 2 * bytes)
for _ = 1, count() do call('HSETNX', gatewayKey(gateway, 'leftovers'), arg(), arg()) end
return 1
