-- Removes some of a lost gateway's users from the directory. Returns the next cursor, which is '0' at the end.
local directory = require 'users/directory'

call('SREM', directory.listed, args.gateway)
local page = call('HSCAN', gatewayKey(args.gateway, 'users'), args.cursor, 'COUNT', '500')
for at = 1, #page[2], 2 do directory.remove(args.gateway, page[2][at]) end
return page[1]
