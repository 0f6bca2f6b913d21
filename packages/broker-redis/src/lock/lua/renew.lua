-- Renews the lease on a lock. Returns 1, or 0 if the lease had ended.
local locks = require 'lock/locks'

if not locks.isHeld(args.name, args.token) then return 0 end
return call('PEXPIRE', locks.keyOf(args.name), args.leaseMs)
