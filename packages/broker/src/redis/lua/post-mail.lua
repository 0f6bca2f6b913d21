--[[
  Hands a client's messages to the gateways, once. A full Redis refuses it.

  Arguments: client; 'mail'; the post's number; mail.
]]
--- @include post

post()
