-- Replaces the records of a live gateway's connections with its own, and corrects its counts of state.
-- Returns 1, or 0 if the gateway is not registered or the call has been overtaken.
local storeRecords = require 'sessions/store-records'
local usage = require 'usage/counts'

local gateway, differences = args.gateway, args.differences
if not call('ZSCORE', liveGateways, gateway) then return 0 end
-- A later batch may have changed or closed these sessions.
if tonumber(call('GET', gatewayKey(gateway, 'last-batch')) or 0) > args.lastSent then return 0 end

storeRecords(gateway, args.records)
if call('EXISTS', gatewayKey(gateway, 'sessions')) == 0 then return 1 end
for at = 1, #differences, 2 do
  usage.add(gatewayKey(gateway, 'usage'), 'state:' .. differences[at], tonumber(differences[at + 1]))
end
return 1
