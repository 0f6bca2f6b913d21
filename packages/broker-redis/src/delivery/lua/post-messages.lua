--[[
  Hands a client's messages to the gateways, once. It is refused while Redis, or a gateway's window, is full.

  Arguments: client; the post's number; claims; remote effects; actor ops; a reading of memory.
]]
--- @include delivery/post

local LARGE_BYTES = 2 ^ 15

return post('mail', function(audience, entry)
  local obstacle = obstacleTo(audience, #entry >= LARGE_BYTES, #entry, ARGV[#ARGV], true)
  if obstacle == 'memory' then return redis.error_reply('OOM no room for the message') end
  return obstacle and redis.error_reply('BEHIND ' .. obstacle)
end)
