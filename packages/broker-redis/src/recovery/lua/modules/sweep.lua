-- One bounded step of the search, in one queue, for what nothing waits on. Its place is kept in Redis, so all processes
-- share the work.
local bullmq = require 'queue/bullmq'
local capExpiry = require 'recovery/cap-expiry'
local usage = require 'usage/counts'

-- A deeper queue is not counted until it has shrunk. It does shrink, since a count that is too high holds back new jobs.
local MOST_JOBS = 4096

-- Counts the queue's jobs again. Returns whether some have been removed behind halfsync's back.
local function recount(queue)
  local q, field, bytes = queueKey(queue), usage.queueField(queue), 0
  local ids = bullmq.list(q, MOST_JOBS)
  if not ids then return false end
  for _, id in ipairs(ids) do bytes = bytes + (call('HGET', q .. id, 'size') or 0) end
  local counted = tonumber(call('HGET', usage.key, field) or 0)
  if bytes ~= counted then call('HSET', usage.key, field, digits(bytes)) end
  return bytes < counted
end

-- A task's gateway stops it, or else the reaper does. This is for one that Redis had lost the record of.
local function stopIfOrphan(queue, id)
  local gateway = string.match(id, '^(%w+)%-%d+%.task')
  if not gateway or call('ZSCORE', liveGateways, gateway) or call('SISMEMBER', lostGateways, gateway) == 1 then return end
  require('tasks/signal')(queue, id, '0')
end

-- Looks at some active jobs. Returns where the next step begins.
local function checkActive(queue, from)
  local q = queueKey(queue)
  local ids = call('LRANGE', q .. 'active', -from - MOST_JOBS / 4, -from - 1)
  for _, id in ipairs(ids) do
    capExpiry(q .. id .. ':lock', JOB_LEASE_MS)
    if string.sub(queue, 1, #TASK_QUEUE) == TASK_QUEUE then stopIfOrphan(queue, id) end
  end
  return #ids < MOST_JOBS / 4 and 0 or from + #ids
end

-- Adds to `members` those that the caller should look at. Returns whether the next step should follow at once.
return function(queue, time, members)
  local key = prefix .. 'sweep:' .. queue
  local stored = call('GET', key)
  local place = stored and cjson.decode(stored) or { at = 0, active = 0, keys = '0', hurriedLaps = 0, members = '0', ended = '' }
  local isDue = math.abs(time - place.at) >= SWEEP_MS / 2
  if not isDue and place.hurriedLaps == 0 then return false end

  local protocol = string.sub(queue, 1, #ACTOR_QUEUE) == ACTOR_QUEUE and string.sub(queue, #ACTOR_QUEUE + 1)
  if isDue then
    if protocol and time < place.at then place.retries = '0' end
    if place.retries then require('recovery/sweep-actors').retries(protocol, place, time) end
    place.at, place.active = time, checkActive(queue, place.active)
    -- The lap that is under way may have passed the actors that those jobs named.
    if recount(queue) and protocol then place.hurriedLaps = place.keys == '0' and 1 or 2 end
    if protocol then require('recovery/sweep-actors').members(protocol, place, members) end
  end
  if protocol then require('recovery/sweep-actors').inboxes(protocol, place) end
  call('SET', key, cjson.encode(place))
  return place.hurriedLaps > 0
end
