-- Renews the leases on jobs. Returns the tokens of those that are lost.
local bullmq = require 'queue/bullmq'
local leases = require 'queue/leases'

local lost = {}
for _, lease in ipairs(args.leases) do
  local q = queueKey(lease.queue)
  if not (leases.commitsOf(q, lease, lease.commits) and bullmq.renew(q, lease.id, lease.token, JOB_LEASE_MS)) then lost[#lost + 1] = lease.token end
end
return lost
