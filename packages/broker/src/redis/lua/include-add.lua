--- @bullmq addStandardJob

-- Adds a BullMQ job; an empty id lets BullMQ pick one. Job data is JSON, so the payload is a field beside it.
local function addJob(queue, id, name, payload)
  local q = prefix .. queue .. ':'
  call('HSETNX', q .. 'meta', 'opts.maxLenEvents', 100)
  id = addStandardJob(
    { q .. 'wait', q .. 'paused', q .. 'meta', q .. 'id', q .. 'completed', q .. 'delayed', q .. 'active',
      q .. 'events', q .. 'marker' },
    { cmsgpack.pack({ q, id, name, now() }), '{}', cmsgpack.pack({ attempts = 0 }) })
  call('HSET', q .. id, 'payload', payload)
end
