-- The only file that calls BullMQ's scripts. Calling them as functions makes a queue operation and our bookkeeping one
-- atomic step and one round trip. Their arguments are not a public interface, so BullMQ's version is pinned, and
-- bullmq.test.ts guards an upgrade. In each function below, `q` is the start of a queue's keys.
local jobs = require 'queue/jobs'

-- What those scripts get in place of `redis`. Their only stream is that of job events, which nothing reads.
local withoutEvents = {
  call = function(command, ...) return command == 'XADD' or call(command, ...) end,
}

local bullmq = {}

-- Returns whether the lease was still held.
function bullmq.renew(q, id, token, leaseMs)
  return require('bullmq/extendLock')(withoutEvents, { q .. id .. ':lock', q .. 'stalled' }, { token, leaseMs, id }) == 1
end

function bullmq.handBack(q, id, token)
  require('bullmq/moveJobFromActiveToWait')(withoutEvents,
    { q .. 'active', q .. 'wait', q .. 'stalled', q .. 'paused', q .. 'meta', q .. 'limiter', q .. 'prioritized',
      q .. 'marker', q .. 'events' },
    { id, token, q .. id })
  jobs.wake(q)
end

function bullmq.delay(q, id, token, delayMs)
  require('bullmq/moveToDelayed')(withoutEvents,
    { q .. 'none', q .. 'active', q .. 'prioritized', q .. 'delayed', q .. id, q .. 'events', q .. 'meta',
      q .. 'stalled', q .. 'wait', q .. 'limiter', q .. 'pc' },
    { q, now(), id, token, delayMs, '1', '', '0', '' })
  -- That was BullMQ's marker for the time of the next delayed job, which would wake a waiter at once.
  call('DEL', q .. 'none')
end

-- When Redis's clock has been set back, delayed jobs are further off than their delay. This makes them due.
function bullmq.correctDelays(q, time)
  local last = call('ZRANGE', q .. 'delayed', -1, -1, 'WITHSCORES')
  for _ = 1, 1000 do
    if not last[1] or last[2] / jobs.DELAY_SCALE < time + (call('HGET', q .. last[1], 'delay') or 0) + 1000 then return end
    call('ZADD', q .. 'delayed', time * jobs.DELAY_SCALE, last[1])
    last = call('ZRANGE', q .. 'delayed', -1, -1, 'WITHSCORES')
  end
end

-- Queues again the jobs whose leases have expired. A stall does not show that the job was at fault, so the number of
-- stalls at which BullMQ would fail it is out of reach.
function bullmq.requeueStalled(q, intervalMs)
  require('recovery/cap-expiry')(q .. 'stalled-check', intervalMs)
  require('bullmq/moveStalledJobsToWait')(withoutEvents,
    { q .. 'stalled', q .. 'wait', q .. 'active', q .. 'stalled-check', q .. 'meta', q .. 'paused', q .. 'marker',
      q .. 'events', q .. 'repeat' },
    { 2 ^ 52, q, now(), intervalMs })
end

-- Removes a job wherever it is. The newest are first in each list, and are the likeliest.
function bullmq.remove(q, id)
  if call('ZREM', q .. 'delayed', id) + call('ZREM', q .. 'prioritized', id) + call('LREM', q .. 'active', 1, id) == 0 then
    call('LREM', q .. 'wait', 1, id)
  end
  call('SREM', q .. 'stalled', id)
  call('DEL', q .. id, q .. id .. ':lock')
end

-- The ids of a queue's unfinished jobs, or nil if it has more than so many.
function bullmq.list(q, most)
  local count = call('LLEN', q .. 'active') + call('LLEN', q .. 'wait') + call('ZCARD', q .. 'prioritized') + call('ZCARD', q .. 'delayed')
  if count > most then return nil end
  local ids = {}
  for _, line in ipairs(count > 0 and { 'active', 'wait', 'prioritized', 'delayed' } or {}) do
    local isList = line == 'active' or line == 'wait'
    for _, id in ipairs(call(isList and 'LRANGE' or 'ZRANGE', q .. line, 0, -1)) do ids[#ids + 1] = id end
  end
  return ids
end

-- Fails an active job for good, so that a dashboard shows it with the reason.
function bullmq.fail(q, id, reason)
  local time = digits(now())
  call('LREM', q .. 'active', 1, id)
  call('ZADD', q .. 'failed', time, id)
  call('HSET', q .. id, 'failedReason', reason, 'finishedOn', time)
end

return bullmq
