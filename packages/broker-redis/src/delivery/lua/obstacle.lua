-- Says what keeps a commit waiting, so that it need not be sent to find out.
-- Returns what `commit.lua` would, or nothing if it need not wait.
local streams = require 'delivery/streams'

local obstacle = streams.obstacleTo(args.audience, args.isLarge, args.memory)
return obstacle and 'wait:' .. obstacle
