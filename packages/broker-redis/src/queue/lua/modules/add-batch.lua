local addJob = require 'queue/add-job'

-- Batch numbers only rise, so one that is sent again is ignored, even after its job has been run and removed.
-- A batch of attached connections is ops that push its runs to their actors.
-- Returns 'queued', 'seen', or 'missing' if the blob that was to be sent ahead is not there.
return function(gateway, batch)
  local number, queue, blob, last = batch.number, batch.queue, batch.blob, gatewayKey(gateway, 'last-batch')
  if tonumber(number) <= tonumber(call('GET', last) or 0) then return 'seen' end
  local id = gateway .. '-' .. number
  if blob == '' and call('EXISTS', prefix .. queue .. ':' .. id .. ':payload') == 0 then return 'missing' end
  call('SET', last, number)
  if string.sub(queue, 1, #ACTOR_QUEUE) == ACTOR_QUEUE then
    require('actors/storage').apply(blob, batch.isBacklog)
  else
    call('HSET', gatewayKey(gateway, 'batches'), number, queue)
    addJob(queue, id, 'batch', blob, batch.isBacklog)
  end
  return 'queued'
end
