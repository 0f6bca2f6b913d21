-- Tells a gateway which of its batches Redis still has. The answer goes through its stream, behind every commit so far,
-- so a batch that is neither listed nor seen finished by then was lost in a restart or a failover.
-- It also lists the stored sessions. One whose close the gateway has seen is there because that commit was lost.
-- Binds may have been lost too, so the gateway gets every effect on a user until it has listed its users again.
local directory = require 'users/directory'

local gateway = args.gateway
if not call('ZSCORE', liveGateways, gateway) then return end
local effects = gatewayKey(gateway, 'effects')

-- This succeeds only if the stream is behind the cursor, and makes sure that later entries come after it.
redis.pcall('XADD', effects, args.cursor, 'filler', '')
local kept = call('HKEYS', gatewayKey(gateway, 'batches'))
for _, batch in ipairs(call('HKEYS', gatewayKey(gateway, 'runs'))) do kept[#kept + 1] = batch end
local sessions = call('HKEYS', gatewayKey(gateway, 'sessions'))
local answer = args.lastQueued .. ' ' .. table.concat(kept, ' ') .. '\n' .. table.concat(sessions, ' ')
call('XADD', effects, '*', 'audit', answer, 'end', call('HGET', gatewayKey(gateway, 'window'), 'written') or '0')
call('SREM', directory.listed, gateway)
