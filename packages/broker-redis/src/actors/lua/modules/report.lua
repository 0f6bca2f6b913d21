local actorsKey = require('actors/keys').actorsKey
local usage = require 'usage/counts'

-- Returns a protocol's name and its counts of stored actors, of those that will be woken, and of deliveries; by how many
-- ms the next wake is overdue; and for the retrying actors and the hand-overs, their count and the oldest's name and age.
return function(protocol, time)
  local function oldest(list)
    local first = call('ZRANGE', actorsKey(protocol, list), 0, 0, 'WITHSCORES')
    return { call('ZCARD', actorsKey(protocol, list)), first[1] or '', math.max(0, time - (first[2] or time)) }
  end
  local wakes = oldest('wakes')
  return {
    protocol, call('HLEN', actorsKey(protocol, 'records')), wakes[1],
    tonumber(call('HGET', usage.key, 'deliveries:' .. protocol) or 0), wakes[3], oldest('retrying'), oldest('handing-over'),
  }
end
