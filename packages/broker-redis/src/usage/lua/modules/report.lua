local everyGateway = require 'recovery/every-gateway'
local keys = require 'actors/keys'
local usage = require 'usage/counts'

-- Returns the number of live gateways, the bytes by SHARE:PROTOCOL, the heaviest inboxes and mailboxes with their
-- weights, and the gateways that have ended.
return function()
  local held = call('HGETALL', usage.key)
  for _, gateway in ipairs(everyGateway()) do
    for _, item in ipairs(call('HGETALL', gatewayKey(gateway, 'usage'))) do held[#held + 1] = item end
    held[#held + 1] = 'completions:'
    held[#held + 1] = call('HLEN', gatewayKey(gateway, 'owed')) * RECEIPT_BYTES
  end
  local heaviest = call('ZRANGE', keys.weights, -MOST_FULL_ACTORS, -1, 'WITHSCORES')
  return { call('ZCARD', liveGateways), held, heaviest, call('SMEMBERS', lostGateways) }
end
