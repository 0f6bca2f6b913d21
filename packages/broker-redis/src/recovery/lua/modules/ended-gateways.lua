-- The gateways that were wound up last. Without this list, one that wakes from a long freeze could not tell whether its
-- connections have had their closes, or Redis has only lost its registration.
local key, MOST = prefix .. 'gateways:ended', 4096

local function add(gateway)
  call('LPUSH', key, gateway)
  call('LTRIM', key, 0, MOST - 1)
end

local function has(gateway)
  return call('SISMEMBER', lostGateways, gateway) == 1 or call('LPOS', key, gateway) ~= false
end

local function newest()
  return call('LINDEX', key, 0) or ''
end

return { add = add, has = has, newest = newest }
