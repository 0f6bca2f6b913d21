--[[
  Records a job's progress and hands its effects to gateways, all at once. It does nothing per frame.

  Arguments: a reading of memory; a lease; the commit's number; '1' if it is the last; the batch's gateway and number; the gateways that it
  concerns, '1' if it is large, and its size; a list of (share, the most that the protocol may already hold there, the
  part of maxmemory that Redis may already hold).
  Then any number of parts, each a name from `parts` followed by what that function reads.
  Returns 'applied'; 'lost' if the lease is; 'full' if a share is; or 'wait:' and what `obstacleTo` returns.
]]
--- @include queue/jobs
--- @include queue/lease
--- @include delivery/streams

local reading, lease = arg(), readLease()
local job, token, protocol = lease.job, lease.token, protocolOf(lease.queue)
local number, isLast, gateway, batch = arg(), arg() == '1', arg(), arg()
local audience, isLarge, size = arg(), arg() == '1', count()
local isDeferred = false
-- The gateways that get entries of their own. A job of actors can have the runs of several.
local homes = { [gateway] = true }

local function heldIn(share)
  local field, bytes = share .. ':' .. protocol, 0
  if share ~= 'state' then return tonumber(call('HGET', usageKey, field) or 0) end
  bytes = tonumber(call('HGET', usageKey, field .. ':actors') or 0)
  for _, each in ipairs(everyGateway()) do bytes = bytes + (call('HGET', gatewayKey(each, 'usage'), field) or 0) end
  return bytes
end

local function resize(bytes)
  addUsage(usageKey, queueField(lease.queue), bytes - (call('HGET', job, 'size') or 0))
end

local parts = {}

-- Comes before `progress`, which then replaces all that the job had.
function parts.deferral()
  --- @include queue/add-job
  --- @include queue/bullmq
  local delayMs, payload, bytes = count(), arg(), JOB_BYTES + count()
  for _, field in ipairs(call('HKEYS', job)) do
    if string.sub(field, 1, 9) == 'progress:' then call('HDEL', job, field) end
  end
  -- The payload stays where it is, since a reaper reads the fields first and a payload in a key of its own after them.
  if payload ~= '' and not call('SET', job .. ':payload', payload, 'XX') then call('HSET', job, 'payload', payload) end
  resize(bytes)
  call('HSET', job, 'size', bytes, 'failedBy', holderOf(token))
  bullmq.delay(lease.q, lease.id, token, delayMs)
  isDeferred = true
end

function parts.size()
  --- @include queue/add-job
  local bytes = JOB_BYTES + count()
  resize(bytes)
  call('HSET', job, 'size', bytes)
end

function parts.tasks()
  --- @include tasks/signal
  for _ = 1, count() do
    local queue, id, payload = arg(), arg(), arg()
    if payload == '' then signalTask(queue, id, '0') else addJob(queue, id, 'task', payload) end
  end
end

function parts.progress()
  for _ = 1, count() do call('HSET', job, 'progress:' .. arg(), arg()) end
end

-- The `records`, `stateGrowth` and `entry` parts that follow are for this gateway.
function parts.home()
  gateway = arg()
  homes[gateway] = true
end

function parts.actors()
  --- @include actors/apply
  applyActorOps(arg(), arg() == '1')
end

function parts.records()
  --- @include sessions/store
  storeRecords(gateway)
end

function parts.stateGrowth()
  addUsage(gatewayKey(gateway, 'usage'), 'state:' .. protocol, count())
end

function parts.entry()
  local entry = arg()
  if liveGatewaysOf(gateway)[1] then deliver(gateway, entry) end
end

function parts.remote()
  --- @include delivery/remote-effects
  deliverRemoteEffects(homes)
end

function parts.answers()
  --- @include delivery/receipts
  for _ = 1, count() do
    local client, answer = call('GET', prefix .. 'ask:' .. arg()), arg()
    if client then reply(client, 'answer', answer) end
  end
end

function parts.parked()
  --- @include parked/records
  for _ = 1, count() do
    local connection = arg()
    addParkedSession(protocol, connection, arg(), arg())
    for _ = 1, count() do addParkedRecord(protocol, connection, arg(), arg(), arg(), count()) end
  end
end

-- The fence: a worker that was given up for dead commits nothing.
if not isHeld(lease) then return 'lost' end

-- A commit whose answer was lost is sent again, and either copy may arrive late, even behind later commits.
-- The last commit ends the lease, so the fence stops its copy.
if not isLast then
  local seen = call('HGET', job, 'commit') or ''
  if string.sub(seen, 1, #token) == token and tonumber(string.sub(seen, #token + 1)) >= tonumber(number) then return 'applied' end
end

for _ = 1, count() do
  if heldIn(arg()) >= count() or not fits(reading, 0, count()) then return 'full' end
end
local obstacle = obstacleTo(audience, isLarge, size, reading, true)
if obstacle then return 'wait:' .. obstacle end

if not isLast then call('HSET', job, 'commit', token .. number) end
for name in arg do parts[name]() end

if isLast and not isDeferred then
  if batch ~= '0' then call('HDEL', gatewayKey(gateway, 'batches'), batch) end
  resize(0)
  jobs.finish(lease.q, lease.id)
end
return 'applied'
