-- Stores the events that a stopping gateway's connections leave behind. They belong to no share: they use the reserve.
-- Returns 1, or 0 if they do not fit or the gateway is no longer live.
local memory = require 'usage/memory'

local gateway, leftovers = args.gateway, args.leftovers
if not call('ZSCORE', liveGateways, gateway) then return 0 end
if args.memory then
  -- Redis holds them as a command, in Lua, as leftovers, and then as the reaper's batch.
  if not memory.fits(args.memory, 4, LEFTOVERS_PART) then return 0 end
  memory.admit(args.memory, 2)
end
for at = 1, #leftovers, 2 do call('HSETNX', gatewayKey(gateway, 'leftovers'), leftovers[at], leftovers[at + 1]) end
return 1
