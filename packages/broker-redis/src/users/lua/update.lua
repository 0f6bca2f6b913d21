-- Brings a live gateway's part of the directory of users up to date. A user stays while the gateway has yet to read a
-- bind of it. Returns the users that stay though the gateway does not have them.
local directory = require 'users/directory'

local gateway, staying = args.gateway, {}
if not call('ZSCORE', liveGateways, gateway) then return staying end
for _, user in ipairs(args.present) do directory.add(gateway, user) end
for _, user in ipairs(args.absent) do
  if tonumber(call('HGET', gatewayKey(gateway, 'users'), user) or 0) > args.read then
    staying[#staying + 1] = user
  else
    directory.remove(gateway, user)
  end
end
if args.isComplete then call('SADD', directory.listed, gateway) end
return staying
