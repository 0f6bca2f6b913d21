-- Routes are JSON. For each piece of an entry they have a list: where it ends, an audience, and then any users.
local directory = require 'users/directory'
local liveGatewaysOf = require('delivery/streams').liveGatewaysOf

-- What `resolve` last found, which holds until a bind.
local resolved

-- The live gateways of an audience that may name one twice.
local function distinctGatewaysOf(audience)
  local gateways, seen = {}, {}
  for _, gateway in ipairs(liveGatewaysOf(audience)) do
    if not seen[gateway] then gateways[#gateways + 1] = gateway end
    seen[gateway] = true
  end
  return gateways
end

-- `unpack` takes only a few thousand items.
local function lookUp(users)
  local found = {}
  for first = 1, #users, 2000 do
    local some = call('HMGET', directory.key, unpack(users, first, math.min(first + 1999, #users)))
    for at = 1, #some do found[first + at - 1] = some[at] end
  end
  return found
end

-- Gives all the `gateways` concerned, and the `pieces` with the `gateways` of each. With one gateway there are no pieces.
local function resolve(routes)
  if resolved then return resolved end
  if call('ZCARD', liveGateways) <= 1 then return { gateways = liveGatewaysOf('*') } end
  local pieces, users = cjson.decode(routes), {}
  for _, piece in ipairs(pieces) do
    assert(type(piece[1]) == 'number', 'a route does not say where its piece ends')
    for at = 3, #piece do users[#users + 1] = piece[at] end
  end
  local found, index = lookUp(users), 0
  local unlisted = table.concat(call('ZDIFF', '2', liveGateways, directory.listed), ',')
  local byAudience, audiences = {}, {}
  for _, piece in ipairs(pieces) do
    local audience = piece[2]
    if #piece > 2 then audience = audience .. ',' .. unlisted end
    for _ = 3, #piece do
      index = index + 1
      if found[index] then audience = audience .. ',' .. found[index] end
    end
    if not byAudience[audience] then
      byAudience[audience] = distinctGatewaysOf(audience)
      audiences[#audiences + 1] = table.concat(byAudience[audience], ',')
    end
    piece.gateways = byAudience[audience]
  end
  resolved = { pieces = pieces, gateways = distinctGatewaysOf(table.concat(audiences, ',')) }
  return resolved
end

-- The live gateways of an audience that ends in '@' and routes.
local function gatewaysOf(audience)
  local mark = string.find(audience, '@', 1, true)
  return distinctGatewaysOf(string.sub(audience, 1, mark - 1) .. table.concat(resolve(string.sub(audience, mark + 1)).gateways, ','))
end

-- Each gateway is followed by the user that it binds. Their entries must have been delivered.
local function recordBinds(binds)
  for at = 1, #binds, 2 do
    local gateway, user = binds[at], binds[at + 1]
    if liveGatewaysOf(gateway)[1] then directory.add(gateway, user, call('HGET', gatewayKey(gateway, 'window'), 'written') or '0') end
  end
  resolved = nil
end

return { resolve = resolve, gatewaysOf = gatewaysOf, recordBinds = recordBinds }
