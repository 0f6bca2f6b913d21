local everyGateway = require 'recovery/every-gateway'
local memory = require 'usage/memory'
local usage = require 'usage/counts'

local function heldIn(share, protocol)
  local field = share .. ':' .. protocol
  if share ~= 'state' then return tonumber(call('HGET', usage.key, field) or 0) end
  local bytes = tonumber(call('HGET', usage.key, field .. ':actors') or 0)
  for _, gateway in ipairs(everyGateway()) do bytes = bytes + (call('HGET', gatewayKey(gateway, 'usage'), field) or 0) end
  return bytes
end

-- Whether a protocol already holds what a limit allows it in a share, or Redis the part of maxmemory that is its ceiling.
-- So it is, too, for a last resort when there is another.
return function(protocol, limit, check)
  local holder = limit.lastResort ~= '' and require('usage/last-resort').get() or ''
  if holder ~= '' and holder ~= limit.lastResort then return true end
  return heldIn(limit.share, protocol) >= limit.held or (check and not memory.fits(check, 0, limit.ceiling))
end
