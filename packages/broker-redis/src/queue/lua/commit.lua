-- Records a job's progress and hands its effects to gateways, all at once. It does nothing per frame.
-- An error undoes no write, so all that can be malformed is read first, and all that can refuse the commit comes next.
-- Returns 'applied'; 'lost' if the lease is; 'full' if a share is; or 'wait:' and the obstacle.
local jobs = require 'queue/jobs'
local leases = require 'queue/leases'
local streams = require 'delivery/streams'
local usage = require 'usage/counts'

local lease, homes, deferral = args.lease, args.homes, args.deferral
local q, token = queueKey(lease.queue), lease.token
local job = q .. lease.id
-- Completions have none.
local protocol = string.match(lease.queue, '^%l+%-v%d+%-(.*)') or ''

-- Read what `args` has left packed. The routes to users are read with the windows.

if args.actors then require('actors/storage').check(args.actors.ops) end
local batches = args.batch ~= '0' and gatewayKey(homes[1].gateway, 'batches')

-- Check.

-- The fence: a worker that was given up for dead commits nothing, and neither does one whose previous commit was lost.
local number = tonumber(args.number)
local commits = leases.commitsOf(q, lease, number - 1)
if not commits then return 'lost' end

-- A commit whose answer was lost is sent again, and either copy may arrive late, even behind later commits.
-- The last commit ends the lease, so the fence stops its copy.
if commits >= number then return 'applied' end

if args.limits then
  local isFull = require 'usage/is-full'
  for _, limit in ipairs(args.limits) do
    if isFull(protocol, limit, args.memory) then return 'full' end
  end
end

local obstacle = streams.admit(args.audience, args.isLarge, args.memory)
if obstacle then return 'wait:' .. obstacle end

-- Write.

if not args.isLast then call('HSET', job, 'commit', token .. args.number) end

for _, limit in ipairs(args.limits or {}) do
  if limit.lastResort ~= '' then require('usage/last-resort').set(limit.lastResort) end
end

if args.jobBytes then
  local bytes = JOB_BYTES + args.jobBytes
  usage.resizeJob(lease.queue, job, bytes)
  call('HSET', job, 'size', bytes)
end

-- The progress that follows then replaces all that the job had.
if deferral then
  for _, field in ipairs(call('HKEYS', job)) do
    if string.sub(field, 1, 9) == 'progress:' then call('HDEL', job, field) end
  end
  -- The payload stays where it is, since a reaper reads the fields first and a payload in a key of its own after them.
  local payload = deferral.payload
  if payload ~= '' and not call('SET', job .. ':payload', payload, 'XX') then call('HSET', job, 'payload', payload) end
  call('HSET', job, 'failedBy', leases.holderOf(token))
  require('queue/bullmq').delay(q, lease.id, token, deferral.delayMs)
end

if args.tasks then
  local addJob, signalTask = require 'queue/add-job', require 'tasks/signal'
  for _, task in ipairs(args.tasks) do
    if task.payload == '' then signalTask(task.queue, task.id, '0') else addJob(task.queue, task.id, 'task', task.payload) end
  end
end

local progress = args.progress
if progress then
  for at = 1, #progress, 2 do call('HSET', job, 'progress:' .. progress[at], progress[at + 1]) end
end

for at = 1, #homes do
  local home = homes[at]
  local gateway, entries = home.gateway, home.entries
  if home.records[1] then require('sessions/store-records')(gateway, home.records) end
  if home.stateBytes ~= 0 then usage.add(gatewayKey(gateway, 'usage'), 'state:' .. protocol, home.stateBytes) end
  if streams.liveGatewaysOf(gateway)[1] then
    for index = 1, #entries do streams.deliver(gateway, entries[index]) end
  end
end

if args.actors then require('actors/storage').apply(args.actors.ops, args.actors.isBacklog) end
if args.remote then require('delivery/remote-effects')(args.remote, homes) end

local answers = args.answers
if answers then
  local reply = require 'delivery/reply'
  for at = 1, #answers, 2 do
    local client = call('GET', prefix .. 'ask:' .. answers[at])
    if client then reply(client, 'answer', answers[at + 1]) end
  end
end

if args.parked then
  local records = require 'parked/records'
  for _, parked in ipairs(args.parked) do
    records.addSession(protocol, parked.connection, parked.sessionDigest, parked.session)
    for _, record in ipairs(parked.events) do records.add(protocol, parked.connection, record) end
  end
end

if args.isLast and not deferral then
  if batches then call('HDEL', batches, args.batch) end
  usage.resizeJob(lease.queue, job, 0)
  jobs.finish(q, lease.id)
end
return 'applied'
