-- A lease has its job's queue and id, its token, and how often the job had been taken when it began.

-- The fence. A lease that expired, as all do while Redis is away, is revived unless the job has been queued again.
local function isHeld(q, lease)
  local lock = q .. lease.id .. ':lock'
  local holder = call('GET', lock)
  if holder then return holder == lease.token end
  if call('HGET', q .. lease.id, 'ats') ~= lease.takes or not call('LPOS', q .. 'active', lease.id) then return false end
  return call('SET', lock, lease.token, 'PX', JOB_LEASE_MS)
end

-- Tokens begin with the name of the process that holds them.
local function holderOf(token)
  return string.match(token, '^[^:]*')
end

return { isHeld = isHeld, holderOf = holderOf }
