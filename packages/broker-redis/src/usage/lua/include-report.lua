--- @include usage/usage

-- What a receipt that waits for a report takes, roughly.
local RECEIPT_BYTES = 256

-- Returns the number of live gateways, a list of (SHARE:PROTOCOL, bytes), the heaviest inboxes and mailboxes with their
-- weights, and the gateways that have ended.
local function usageReport()
  local held = call('HGETALL', usageKey)
  for _, gateway in ipairs(everyGateway()) do
    for _, item in ipairs(call('HGETALL', gatewayKey(gateway, 'usage'))) do held[#held + 1] = item end
    held[#held + 1] = 'completions:'
    held[#held + 1] = call('HLEN', gatewayKey(gateway, 'owed')) * RECEIPT_BYTES
  end
  local heaviest = call('ZRANGE', actorWeights, -MOST_FULL_ACTORS, -1, 'WITHSCORES')
  return { call('ZCARD', liveGateways), held, heaviest, call('SMEMBERS', lostGateways) }
end
