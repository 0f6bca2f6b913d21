local leases = require 'queue/leases'
local reply = require 'delivery/reply'
local usage = require 'usage/counts'

-- Gives a task new credit, or with 0 removes its job, which fences it. The process that runs it is told at once.
return function(queue, id, credit)
  local q = queueKey(queue)
  local size, token = call('HGET', q .. id, 'size'), call('GET', q .. id .. ':lock')
  if not size then return end
  if credit ~= '0' then
    call('HSET', q .. id, 'credit', credit)
  else
    usage.add(usage.key, usage.queueField(queue), -size)
    require('queue/bullmq').remove(q, id)
  end
  if token then reply(leases.holderOf(token), 'task', credit .. ' ' .. token) end
end
