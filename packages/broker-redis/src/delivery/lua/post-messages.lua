-- Hands a client's messages to the gateways, once. It is refused while Redis, or a gateway's window, is full.
local post = require 'delivery/post'
local streams = require 'delivery/streams'

return post('mail', args, function(remote)
  local obstacle = streams.admit(remote.audience, #remote.entry >= LARGE_ENTRY_BYTES, args.memory)
  if obstacle == 'memory' then return redis.error_reply('OOM no room for the message') end
  return obstacle and redis.error_reply('BEHIND ' .. obstacle)
end)
