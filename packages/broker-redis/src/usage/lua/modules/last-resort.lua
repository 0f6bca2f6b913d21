-- The one ended connection that may pass the ceiling at which all of them wait. It stays so until its session has gone.
local key = prefix .. 'last-resort'

local function get()
  local id = call('GET', key)
  if not id then return '' end
  local gateway, number = string.match(id, '^(.*)%-(%d+)$')
  return call('HEXISTS', gatewayKey(gateway, 'sessions'), number) == 1 and id or ''
end

local function set(id) call('SET', key, id) end

return { get = get, set = set }
