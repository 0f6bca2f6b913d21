-- Replaces a run's checkpoint, unless that has changed since it was read, and has the job taken again at once.
-- Returns 1 if it did.
local q, field = queueKey(args.queue), 'progress:' .. args.name
if call('HGET', q .. args.id, field) ~= args.read then return 0 end
call('HSET', q .. args.id, field, args.checkpoint)
require('queue/requeue-now')(q, args.id)
return 1
