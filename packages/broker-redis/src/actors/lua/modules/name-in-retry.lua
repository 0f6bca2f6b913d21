local addJob = require 'queue/add-job'
local jobs = require 'queue/jobs'

-- Names actors in a job that is a retry and is due, so that the worker which failed leaves it to the others at first.
return function(queue, payload, failedBy)
  local q = queueKey(queue)
  local id = digits(call('INCR', q .. 'id'))
  addJob(queue, id, 'actors', payload, true)
  call('ZREM', q .. 'prioritized', id)
  call('ZADD', q .. 'delayed', digits(now() * jobs.DELAY_SCALE), id)
  call('HSET', q .. id, 'failedBy', failedBy)
end
