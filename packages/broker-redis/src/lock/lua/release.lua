-- Releases a lock. A stale token releases nothing.
local releaseLock = require 'lock/release'

if call('GET', lockKey(args.name)) == args.token then releaseLock(args.name) end
