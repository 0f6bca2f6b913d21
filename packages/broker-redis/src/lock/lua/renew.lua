-- Renews the lease on a lock. Returns 1, or 0 if the lease had ended.
local lock = lockKey(args.name)
if call('GET', lock) ~= args.token then return 0 end
return call('PEXPIRE', lock, args.leaseMs)
