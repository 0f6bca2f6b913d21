-- Returns the numbers of a gateway's unfinished batches, and forgets those whose jobs an operator has removed.
return function(gateway)
  local key, kept = gatewayKey(gateway, 'batches'), {}
  local batches = call('HGETALL', key)
  for at = 1, #batches, 2 do
    local job = queueKey(batches[at + 1]) .. gateway .. '-' .. batches[at]
    if call('EXISTS', job) == 1 then
      kept[#kept + 1] = batches[at]
    else
      call('HDEL', key, batches[at])
      call('DEL', job .. ':payload')
    end
  end
  for _, batch in ipairs(call('HKEYS', gatewayKey(gateway, 'runs'))) do kept[#kept + 1] = batch end
  return kept
end
