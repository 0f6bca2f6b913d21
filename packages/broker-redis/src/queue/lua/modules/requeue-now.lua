local bullmq = require 'queue/bullmq'
local jobs = require 'queue/jobs'

-- Makes a delayed job due, or takes an active one from its worker, which can then commit nothing more.
return function(q, id)
  local score = call('ZSCORE', q .. 'delayed', id)
  if score then
    -- Its taker learns from 'delay' how long it has waited, so that the retries which are not yet due go on waiting.
    local time = now()
    local earlyMs = math.max(0, math.floor(score / jobs.DELAY_SCALE) - time)
    call('HSET', q .. id, 'delay', digits(math.max(0, (call('HGET', q .. id, 'delay') or 0) - earlyMs)))
    call('ZADD', q .. 'delayed', 'LT', digits(time * jobs.DELAY_SCALE), id)
    jobs.wake(q)
  elseif call('LPOS', q .. 'active', id) then
    call('SET', q .. id .. ':lock', 'operator')
    bullmq.handBack(q, id, 'operator')
  end
end
