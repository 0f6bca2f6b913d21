local everyGateway = require 'recovery/every-gateway'
local keys = require 'actors/keys'
local usage = require 'usage/counts'

-- Returns the number of live gateways, the bytes by SHARE:PROTOCOL, the heaviest inboxes and mailboxes with their
-- weights, the gateways that have ended, of the stalled actors their bytes, their moves and the heaviest, and the last resort.
return function()
  local held = call('HGETALL', usage.key)
  for _, gateway in ipairs(everyGateway()) do
    for _, item in ipairs(call('HGETALL', gatewayKey(gateway, 'usage'))) do held[#held + 1] = item end
    held[#held + 1] = 'completions:'
    held[#held + 1] = call('HLEN', gatewayKey(gateway, 'owed')) * RECEIPT_BYTES
  end
  local heaviest = call('ZRANGE', keys.weights, -MOST_FULL_ACTORS, -1, 'WITHSCORES')
  local stalled = call('HMGET', keys.stalledTotals, 'bytes', 'moves')
  stalled[3] = stalled[1] and call('ZRANGE', keys.stalled, -1, -1)[1]
  local ended = call('SMEMBERS', lostGateways)
  for at, gateway in ipairs(ended) do ended[at] = { gateway, call('EXISTS', gatewayKey(gateway, 'leftovers')) } end
  return { call('ZCARD', liveGateways), held, heaviest, ended, stalled, require('usage/last-resort').get() }
end
