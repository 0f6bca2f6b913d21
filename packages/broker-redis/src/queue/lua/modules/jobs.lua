-- The three steps that every job goes through, on BullMQ's keys. Its scripts for them also serve flows, deduplication,
-- rate limits and events, at a cost to every call, and come to just these writes for a job that uses none of those.
-- bullmq.test.ts holds the two side by side. In each function, `q` is the start of a queue's keys.
local jobs

-- BullMQ's score for a job of priority 1. Its lower bits count the jobs.
local BACKLOG_SCORE = 0x100000000
-- The score of a delayed job is its time, multiplied by this.
local DELAY_SCALE = 0x1000

-- Wakes one process that waits for a job of this queue.
local function wake(q)
  call('ZADD', q .. 'marker', '0', '0')
end

-- Adds a job with further fields, unless its id is in use. A backlog is a prioritized job, which comes behind all others.
local function add(q, id, name, isBacklog, ...)
  local priority = isBacklog and '1' or '0'
  local added = call('HSET', q .. id, 'name', name, 'data', '{}', 'timestamp', digits(now()), 'priority', priority, ...)
  if added < 4 then return end
  if isBacklog then
    call('ZADD', q .. 'prioritized', digits(BACKLOG_SCORE + call('INCR', q .. 'pc') % BACKLOG_SCORE), id)
  else
    local waiting = call('LPUSH', q .. 'wait', id)
    jobs.ahead = jobs.ahead or waiting - 1
  end
  wake(q)
end

-- The first few delayed jobs that are due, as (id, time, id, time, ...).
local function due(q, time, most)
  local found = call('ZRANGE', q .. 'delayed', '0', digits((time + 1) * DELAY_SCALE - 1), 'BYSCORE', 'LIMIT', '0', most, 'WITHSCORES')
  for at = 2, #found, 2 do found[at] = found[at] / DELAY_SCALE end
  return found
end

-- Leases a job that has just been put on the 'active' list. Returns how often it has now been taken.
local function lease(q, id, token)
  call('SET', q .. id .. ':lock', token, 'PX', JOB_LEASE_MS)
  call('HSET', q .. id, 'pb', token)
  return call('HINCRBY', q .. id, 'ats', '1')
end

-- A finished job is kept nowhere.
local function finish(q, id)
  local job = q .. id
  call('LREM', q .. 'active', '-1', id)
  call('SREM', q .. 'stalled', id)
  call('DEL', job, job .. ':lock', job .. ':payload')
end

-- `ahead` becomes how many jobs were waiting when this script first added to a 'wait' list.
jobs = { wake = wake, add = add, due = due, lease = lease, finish = finish, DELAY_SCALE = DELAY_SCALE, ahead = false }
return jobs
