-- Releases a lock. A stale token releases nothing.
local locks = require 'lock/locks'

if locks.isHeld(args.name, args.token) then locks.release(args.name) end
