--[[
  Records a job's progress and hands its effects to gateways, all at once. It does nothing per frame.

  Arguments: queue; job id; job token; the commit's number; then the fields of a Commit, in the order read below.
  Returns 1, or 0 if the lease is lost.
]]
--- @include mail

local q = prefix .. arg() .. ':'
local id, token, number = arg(), arg(), arg()
local job = q .. id
local isLast, gateway, batch, entry = arg() == '1', arg(), arg(), arg()

-- The fence: a worker that was given up for dead commits nothing.
if call('GET', job .. ':lock') ~= token then return 0 end

-- A commit whose answer was lost comes again, and either twin may be the one that is late, even behind later commits.
-- The last one removes the lock, so the fence stops its twin.
if not isLast then
  local seen = call('HGET', job, 'commit') or ''
  if string.sub(seen, 1, #token) == token and tonumber(string.sub(seen, #token + 1)) >= tonumber(number) then return 1 end
  call('HSET', job, 'commit', token .. number)
end

for _ = 1, count() do call('HSET', job, 'progress:' .. arg(), arg()) end

local sessions = gatewayKey(gateway, 'sessions')
for _ = 1, count() do
  local connection, record = arg(), arg()
  if record == '' then call('HDEL', sessions, connection) else call('HSET', sessions, connection, record) end
end

if living(gateway)[1] then deliver(gateway, entry) end
postMail(gateway)

for _ = 1, count() do
  local client, answer = call('GET', prefix .. 'ask:' .. arg()), arg()
  if client then reply(client, 'answer', answer) end
end

for _ = 1, count() do
  local parked = prefix .. 'parked:' .. arg()
  call('HSET', parked .. ':sessions', arg(), arg())
  for _ = 1, count() do
    local event = arg()
    call('HSET', prefix .. 'parked', event, arg())
    call('HSET', parked .. ':payloads', event, arg())
  end
end

-- A finished job is kept nowhere and has no parent, so this is all that BullMQ's own finishing would come to.
if isLast then
  call('HDEL', gatewayKey(gateway, 'batches'), batch)
  call('LREM', q .. 'active', -1, id)
  call('SREM', q .. 'stalled', id)
  call('DEL', job, job .. ':lock', job .. ':payload')
end
return 1
