-- Removes the entries that a live gateway has read, and moves its receive window on.
local gateway, read = args.gateway, args.read
if not call('ZSCORE', liveGateways, gateway) then return end
local effects, window = gatewayKey(gateway, 'effects'), gatewayKey(gateway, 'window')

call('XTRIM', effects, 'MINID', args.firstUnread)
-- The gateway's count is of no use if Redis has lost writes.
local written = tonumber(call('HGET', window, 'written') or 0)
if read > written or call('XLEN', effects) == 0 then read = written end
call('HSET', window, 'small', read + args.small, 'large', args.large > 0 and read + args.large or 0)
