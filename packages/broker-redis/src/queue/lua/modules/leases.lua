-- A lease has its job's queue and id, its token, and how often the job had been taken when it began.

-- The fence. A lease that expired, as all do while Redis is away, is revived unless the job has been queued again.
-- A failover can lose a take, and another worker's take then has the same count, so the job must also name this token.
local function isHeld(q, lease)
  local lock = q .. lease.id .. ':lock'
  local holder = call('GET', lock)
  if holder then return holder == lease.token end
  local taken = call('HMGET', q .. lease.id, 'ats', 'pb')
  if taken[1] ~= lease.takes or taken[2] ~= lease.token or not call('LPOS', q .. 'active', lease.id) then return false end
  return call('SET', lock, lease.token, 'PX', JOB_LEASE_MS)
end

-- How many commits Redis has of a lease that is held, or nothing if the lease is lost. If Redis has fewer than it has
-- `acknowledged`, it has lost writes, and the holder has gone on from results that nobody will see. The lease then ends
-- here, and the job is queued again at once, to go on from the last commit that is left.
local function commitsOf(q, lease, acknowledged)
  if not isHeld(q, lease) then return end
  local token, last = lease.token, call('HGET', q .. lease.id, 'commit') or ''
  local commits = string.sub(last, 1, #token) == token and tonumber(string.sub(last, #token + 1)) or 0
  if commits >= acknowledged then return commits end
  require('queue/bullmq').handBack(q, lease.id, token)
end

-- Tokens begin with the name of the process that holds them.
local function holderOf(token)
  return string.match(token, '^[^:]*')
end

return { isHeld = isHeld, commitsOf = commitsOf, holderOf = holderOf }
