--- @include add

-- Batch numbers only rise, so one that is sent again is ignored, even after its job has been run and removed.
local function addBatch(gateway, number, queue, blob)
  local last = gatewayKey(gateway, 'last-batch')
  if tonumber(number) <= tonumber(call('GET', last) or 0) then return false end
  call('SET', last, number)
  call('HSET', gatewayKey(gateway, 'batches'), number, queue)
  addJob(queue, gateway .. '-' .. number, 'batch', blob)
  return true
end
