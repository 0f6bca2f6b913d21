-- The directory says which gateways may have a connection of a user, as ids joined by commas. It may name too many, but it
-- never lacks a gateway that is `listed`. The others get every effect on a user.
-- Each gateway's own 'users' hash has the same users, with how far its stream had been written at their last bind.
local key, listed = prefix .. 'users', prefix .. 'gateways:listed'

local function add(gateway, user, boundAt)
  if call(boundAt and 'HSET' or 'HSETNX', gatewayKey(gateway, 'users'), user, boundAt or '0') == 0 then return end
  local others = call('HGET', key, user)
  call('HSET', key, user, others and others .. ',' .. gateway or gateway)
end

local function remove(gateway, user)
  if call('HDEL', gatewayKey(gateway, 'users'), user) == 0 then return end
  local others = {}
  for other in string.gmatch(call('HGET', key, user) or '', '[^,]+') do
    if other ~= gateway then others[#others + 1] = other end
  end
  if others[1] then call('HSET', key, user, table.concat(others, ',')) else call('HDEL', key, user) end
end

return { key = key, listed = listed, add = add, remove = remove }
