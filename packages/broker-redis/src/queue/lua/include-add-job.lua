--- @include queue/jobs
--- @include usage/usage

-- What a job takes besides its payload, roughly.
local JOB_BYTES = 512

-- Adds a job; with an empty id, it gets the queue's next number. Job data is JSON, so the payload is a field beside it.
-- An empty payload stands for one that was sent ahead, to a key of its own.
local function addJob(queue, id, name, payload, isBacklog)
  local q, size = queueKey(queue), JOB_BYTES + #payload
  if id == '' then id = digits(call('INCR', q .. 'id')) end
  if payload == '' then
    call('PERSIST', q .. id .. ':payload')
    size = size + call('STRLEN', q .. id .. ':payload')
    jobs.add(q, id, name, isBacklog, 'size', digits(size), 'features', 'LEVEL')
  else
    jobs.add(q, id, name, isBacklog, 'size', digits(size), 'features', 'LEVEL', 'payload', payload)
  end
  addUsage(usageKey, queueField(queue), size)
end
