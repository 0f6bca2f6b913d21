-- Takes a job and leases it. A queue has three lines: quiet connections' jobs, backlogs, and retries that are due.
-- Returns a header and the job's fields. The header has, between spaces: the queue; the job's id; how often it has been
-- taken; 1 if more jobs wait; and how long it was delayed. A job of actors gets the fields 'input' and 'now'.
-- With no job it returns 1 if it left work to other workers, else 0.
local jobs = require 'queue/jobs'

local RETRIES_SEEN = '8'

local token, lines, lock = args.token, args.lines, args.lock
local queues, hasLeftWork = {}, false

local function isPaused(q) return call('HEXISTS', q .. 'meta', 'paused') == 1 end

for at = 1, #args.queues do
  local queue = args.queues[at]
  local q = queueKey(queue)
  if call('EXISTS', q .. 'wait', q .. 'prioritized', q .. 'delayed') > 0 and not isPaused(q) then queues[#queues + 1] = queue end
end

-- Makes the next job of a line active. Returns its id and how long it was delayed, or nothing.
local function activate(line, q)
  if line == 'q' then return call('RPOPLPUSH', q .. 'wait', q .. 'active'), 0 end
  if line == 'b' then
    local id = call('ZPOPMIN', q .. 'prioritized')[1]
    if id then call('LPUSH', q .. 'active', id) end
    return id, 0
  end
  if call('EXISTS', q .. 'delayed') == 0 then return end
  local time, holder = now(), require('queue/leases').holderOf(token)
  local due = jobs.due(q, time, RETRIES_SEEN)
  for at = 1, #due, 2 do
    local id, overdueMs = due[at], math.max(0, time - due[at + 1])
    local job = call('HMGET', q .. id, 'failedBy', 'delay')
    if job[1] ~= holder or args.isAlone or overdueMs >= AVOID_MS then
      call('ZREM', q .. 'delayed', id)
      call('LPUSH', q .. 'active', id)
      return id, overdueMs + (job[2] or 0)
    end
    hasLeftWork = true
  end
end

local function find()
  for at = 1, #lines do
    local line = string.sub(lines, at, at)
    for _, queue in ipairs(queues) do
      local id, delayedMs = activate(line, queueKey(queue))
      if id then return queue, id, delayedMs end
    end
  end
end

-- A queue's marker wakes one waiter, and the caller may have used one up. Each is left set exactly when jobs wait.
local function resetMarker(q)
  local left = call('EXISTS', q .. 'wait', q .. 'prioritized', q .. 'delayed')
  local isOnlyDelayed = left == 1 and call('EXISTS', q .. 'delayed') == 1
  local hasWork = left > 0 and not (isOnlyDelayed and #jobs.due(q, now(), '1') == 0)
  if hasWork then jobs.wake(q) else call('DEL', q .. 'marker') end
  return hasWork
end

local queue, id, delayedMs
if not lock or require('lock/locks').isHeld(lock.name, lock.token) then queue, id, delayedMs = find() end
local hasMore = false
for _, each in ipairs(queues) do hasMore = resetMarker(queueKey(each)) or hasMore end
for at = 1, #args.watched do
  local q = queueKey(args.watched[at])
  hasLeftWork = (not isPaused(q) and resetMarker(q)) or hasLeftWork
end
if not id then return hasLeftWork and 1 or 0 end

local q = queueKey(queue)
local job, fields, hasPayload = { '' }, call('HGETALL', q .. id), false
for at = 1, #fields, 2 do
  local name, value = fields[at], fields[at + 1]
  local isOfNoUse = name == 'data' or name == 'timestamp' or name == 'size' or name == 'ats' or name == 'pb' or (name == 'priority' and value == '0')
  if not isOfNoUse then job[#job + 1], job[#job + 2] = name, value end
  if name == 'payload' then hasPayload = true end
end
if not hasPayload and call('EXISTS', q .. id .. ':payload') == 0 then
  require('queue/bullmq').fail(q, id, 'halfsync runs only the jobs that it has added itself. Use connect(app) to send or post.')
  return 0
end

if lock and lock.isReleased then require('lock/locks').release(lock.name) end

job[1] = string.format('%s %s %d %d %d', queue, id, jobs.lease(q, id, token), hasMore and 1 or 0, delayedMs)

if string.sub(queue, 1, #ACTOR_QUEUE) == ACTOR_QUEUE then
  local load = require 'actors/load'
  local named, time = call('HMGET', q .. id, 'payload', 'progress:finished'), now()
  job[#job + 1], job[#job + 2] = 'input', load.turns(string.sub(queue, #ACTOR_QUEUE + 1), named[1], named[2] or '', time)
  job[#job + 1], job[#job + 2] = 'now', digits(time)
end
return job
