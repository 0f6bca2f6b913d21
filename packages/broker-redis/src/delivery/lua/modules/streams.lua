-- The gateways' streams of effects. An audience is '*' or ids joined by commas, and may end in '@' and routes to users.
local liveByAudience = {}

-- The live gateways of an audience that has no routes.
local function liveGatewaysOf(audience)
  local gateways = liveByAudience[audience]
  if gateways then return gateways end
  if audience == '*' then
    gateways = call('ZRANGE', liveGateways, 0, -1)
  else
    gateways = {}
    for gateway in string.gmatch(audience, '[^,]+') do
      if call('ZSCORE', liveGateways, gateway) then gateways[#gateways + 1] = gateway end
    end
  end
  liveByAudience[audience] = gateways
  return gateways
end

-- A gateway's stream has a receive window, as in TCP: 'written' counts the bytes so far, and the gateway says up to
-- which count it takes 'small' and 'large' writes. A write that comes with a `check` must also fit in Redis's memory.
-- Returns what keeps a write waiting: a gateway, 'memory' or nil. With nil comes the number of gateways concerned.
local function obstacleTo(audience, isLarge, check)
  local hasRoutes = string.find(audience, '@', 1, true)
  local gateways = hasRoutes and require('users/routes').gatewaysOf(audience) or liveGatewaysOf(audience)
  for at = 1, #gateways do
    local window = call('HMGET', gatewayKey(gateways[at], 'window'), 'written', isLarge and 'large' or 'small')
    if window[2] and tonumber(window[1] or 0) >= tonumber(window[2]) then return gateways[at] end
  end
  -- Redis holds a write as a command, in Lua, and for each gateway as an entry and then as a reply.
  if check and not require('usage/memory').fits(check, 2 + 2 * #gateways, PASSING_PART) then return 'memory' end
  return nil, #gateways
end

-- Returns the obstacle to a write. If there is none, the write must follow.
local function admit(audience, isLarge, check)
  local obstacle, gateways = obstacleTo(audience, isLarge, check)
  if check and not obstacle then require('usage/memory').admit(check, 2 * math.max(1, gateways)) end
  return obstacle
end

local function deliver(gateway, entry)
  local written = call('HINCRBY', gatewayKey(gateway, 'window'), 'written', digits(#entry + ENTRY_BYTES))
  call('XADD', gatewayKey(gateway, 'effects'), '*', 'entry', entry, 'end', digits(written))
end

return { liveGatewaysOf = liveGatewaysOf, obstacleTo = obstacleTo, admit = admit, deliver = deliver }
