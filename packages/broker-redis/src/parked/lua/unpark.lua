-- Takes records of one connection out of the parked store, and queues the job that replays them, if there is one.
-- Returns how many frames it took. With a job it takes all or none: if one has changed, another operator was quicker.
local actors = require 'actors/storage'
local addJob = require 'queue/add-job'
local records = require 'parked/records'
local usage = require 'usage/counts'

local protocol, connection, job = args.protocol, args.connection, args.job
local unchanged = {}
for _, record in ipairs(args.records) do
  if records.framesIn(record.id) == record.frames then unchanged[record.id] = record.frames elseif job then return 0 end
end

local taken = 0
for id, frames in pairs(unchanged) do
  records.remove(protocol, connection, id, frames)
  taken = taken + frames
end
if job and string.sub(job.queue, 1, #ACTOR_QUEUE) == ACTOR_QUEUE then
  actors.apply(job.payload, true)
elseif job then
  addJob(job.queue, '', 'replay', job.payload, true)
end

if call('EXISTS', records.keyOf(connection, 'payloads')) == 0 then
  local sessions = records.keyOf(connection, 'sessions')
  for _, digest in ipairs(call('HKEYS', sessions)) do
    usage.add(usage.key, 'parked:' .. protocol, -call('HSTRLEN', sessions, digest))
  end
  call('UNLINK', sessions)
end

-- Whatever made the counts drift, an empty store holds nothing.
if call('EXISTS', records.summaries) == 0 then
  for _, field in ipairs(call('HKEYS', usage.key)) do
    if field == 'tail-frames' or string.sub(field, 1, 7) == 'parked:' then call('HDEL', usage.key, field) end
  end
end
return taken
