--- @include usage/usage

-- What a stream takes for an entry, besides its bytes.
local ENTRY_BYTES = 64

local liveByAudience = {}

-- The live gateways of an audience, which is '*' or ids joined by commas.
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

-- What `resolve` in users/routes last found, which holds until a bind.
local resolvedRoutes

-- As `liveGatewaysOf`, for an audience that may end in '@' and routes.
local function gatewaysConcerned(audience)
  local mark = string.find(audience, '@', 1, true)
  if not mark then return liveGatewaysOf(audience) end
  --- @include users/routes
  return distinctGatewaysOf(string.sub(audience, 1, mark - 1) .. table.concat(resolve(string.sub(audience, mark + 1)).gateways, ','))
end

-- A gateway's stream has a receive window, as in TCP: 'written' counts the bytes so far, and the gateway says up to
-- which count it takes 'small' and 'large' writes. Returns what keeps a write waiting: a gateway, 'memory' or nothing.
local function obstacleTo(audience, isLarge, bytes, reading, admits)
  local gateways = gatewaysConcerned(audience)
  for _, gateway in ipairs(gateways) do
    local window = call('HMGET', gatewayKey(gateway, 'window'), 'written', isLarge and 'large' or 'small')
    if window[2] and tonumber(window[1] or 0) >= tonumber(window[2]) then return gateway end
  end
  if reading == '' then return end
  -- Redis holds a write as a command, in Lua, and for each gateway as an entry and then as a reply.
  if not fits(reading, (2 + 2 * #gateways) * bytes, 0.97) then return 'memory' end
  if admits then call('INCRBY', prefix .. 'admitted', 2 * math.max(1, #gateways) * bytes) end
end

local function deliver(gateway, entry)
  local written = call('HINCRBY', gatewayKey(gateway, 'window'), 'written', digits(#entry + ENTRY_BYTES))
  call('XADD', gatewayKey(gateway, 'effects'), '*', 'entry', entry, 'end', digits(written))
end
