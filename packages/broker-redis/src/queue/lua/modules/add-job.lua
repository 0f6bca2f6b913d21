local jobs = require 'queue/jobs'
local usage = require 'usage/counts'

-- Adds a job; with an empty id, it gets the queue's next number. Job data is JSON, so the payload is a field beside it.
-- An empty payload stands for one that was sent ahead, to a key of its own.
return function(queue, id, name, payload, isBacklog)
  local q, size = queueKey(queue), JOB_BYTES + #payload
  if id == '' then id = digits(call('INCR', q .. 'id')) end
  if payload == '' then
    call('PERSIST', q .. id .. ':payload')
    size = size + call('STRLEN', q .. id .. ':payload')
    jobs.add(q, id, name, isBacklog, 'size', digits(size), 'features', LEVEL)
  else
    jobs.add(q, id, name, isBacklog, 'size', digits(size), 'features', LEVEL, 'payload', payload)
  end
  usage.add(usage.key, usage.queueField(queue), size)
end
