local requeueNow = require 'queue/requeue-now'

-- Has the job that names an actor taken again at once. One that only seems to name it comes to no harm.
return function(protocol, name)
  local q, named = queueKey(ACTOR_QUEUE .. protocol), struct.pack('<I4c0', #name, name)
  for _, id in ipairs(call('LRANGE', q .. 'active', 0, -1)) do
    if string.find(call('HGET', q .. id, 'payload') or '', named, 1, true) then requeueNow(q, id) end
  end
end
