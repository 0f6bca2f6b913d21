-- Returns a leased job to the front of its queue, or with a delay makes it a delayed job.
-- That counts as a stall only if the job's thread has died.
local bullmq = require 'queue/bullmq'
local leases = require 'queue/leases'

local lease, progress, q = args.lease, args.progress, queueKey(args.lease.queue)
if not leases.commitsOf(q, lease, lease.commits) then return end

for at = 1, #progress, 2 do
  call('HSET', q .. lease.id, 'progress:' .. progress[at], progress[at + 1])
  if progress[at] == 'crash' then call('HINCRBY', q .. lease.id, 'stc', 1) end
end
if args.delayMs > 0 then return bullmq.delay(q, lease.id, lease.token, args.delayMs) end
bullmq.handBack(q, lease.id, lease.token)
