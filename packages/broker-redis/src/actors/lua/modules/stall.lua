local keys = require 'actors/keys'

-- Lists an actor as stalled, with the present weight of its inbox, or takes it off that list.
return function(id, isStalled, hasMoved)
  local before = call('ZSCORE', keys.stalled, id) or 0
  local weight = isStalled and call('ZSCORE', keys.weights, 'inbox:' .. id) or 0
  if isStalled then call('ZADD', keys.stalled, weight, id) else call('ZREM', keys.stalled, id) end
  if call('EXISTS', keys.stalled) == 0 then return call('DEL', keys.stalledTotals) end
  call('HINCRBY', keys.stalledTotals, 'bytes', digits(weight - before))
  if hasMoved then call('HINCRBY', keys.stalledTotals, 'moves', '1') end
end
