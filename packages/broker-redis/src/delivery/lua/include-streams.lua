--- @include usage/usage

-- What a stream takes for an entry, besides its bytes.
local ENTRY_BYTES = 64
-- From this size on, a write is checked against all of Redis's memory too.
local CHECKED_BYTES = 2 ^ 17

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
local function obstacleTo(audience, isLarge, bytes, isSent)
  local gateways = gatewaysConcerned(audience)
  for _, gateway in ipairs(gateways) do
    local window = call('HMGET', gatewayKey(gateway, 'window'), 'written', isLarge and 'large' or 'small')
    if window[2] and tonumber(window[1] or 0) >= tonumber(window[2]) then return gateway end
  end
  -- Each gateway gets an entry and then a reply. A command that has yet to be sent will be held twice more.
  local needed = (2 * #gateways + (isSent and 0 or 2)) * bytes
  if bytes >= CHECKED_BYTES and not fits(needed, 0.97) then return 'memory' end
end

local function deliver(gateway, entry)
  local written = call('HINCRBY', gatewayKey(gateway, 'window'), 'written', digits(#entry + ENTRY_BYTES))
  call('XADD', gatewayKey(gateway, 'effects'), '*', 'entry', entry, 'end', digits(written))
end
