--[[
  Says what keeps a commit waiting, so that it need not be sent to find out.

  Arguments: the gateways that it concerns; '1' if it is large; its size; a reading of memory.
  Returns what `commit.lua` would, or nothing if it need not wait.
]]
--- @include delivery/streams

local obstacle = obstacleTo(arg(), arg() == '1', count(), arg())
return obstacle and 'wait:' .. obstacle
