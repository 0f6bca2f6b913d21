-- Records which of a job's events a thread is about to run, or with no event removes that record. A thread that lives
-- removes its own even after it has lost the job, so a record that stays is that of a thread which died.
local leases = require 'queue/leases'

local q, field = queueKey(args.lease.queue), 'suspect:' .. args.thread
if not args.event then return call('HDEL', q .. args.lease.id, field) end
if leases.isHeld(q, args.lease) then call('HSET', q .. args.lease.id, field, args.event) end
