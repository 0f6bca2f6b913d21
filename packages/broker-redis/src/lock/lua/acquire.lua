-- Takes a lock if it is free, or is the same owner's from an attempt whose answer was lost.
-- Returns the token, which is the owner and a fencing number; or nothing.
local locks = require 'lock/locks'

local lock, owner = locks.keyOf(args.name), args.owner .. ':'
local holder = call('GET', lock)
if holder and string.sub(holder, 1, #owner) ~= owner then
  require('recovery/cap-expiry')(lock, args.leaseMs)
  return false
end

local token = owner .. digits(call('INCR', lock .. ':fence'))
call('SET', lock, token, 'PX', args.leaseMs)
call('DEL', lock .. ':wake')
return token
