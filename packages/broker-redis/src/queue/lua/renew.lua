-- Renews the leases on jobs. Returns for each -1 if it is lost, and otherwise the credit of its task, or 0.
local bullmq = require 'queue/bullmq'
local leases = require 'queue/leases'

local outcomes = {}
for at, lease in ipairs(args.leases) do
  local q = queueKey(lease.queue)
  if leases.commitsOf(q, lease, lease.commits) and bullmq.renew(q, lease.id, lease.token, JOB_LEASE_MS) then
    local isTask = string.sub(lease.queue, 1, #TASK_QUEUE) == TASK_QUEUE
    outcomes[at] = tonumber(isTask and call('HGET', q .. lease.id, 'credit') or 0)
  else
    outcomes[at] = -1
  end
end
return outcomes
