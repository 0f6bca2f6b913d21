--- @bullmq addStandardJob

-- Adds a BullMQ job; an empty id lets BullMQ pick one. Job data is JSON, so the payload is a field beside it.
-- An empty payload stands for one that was sent ahead, to a key of its own.
local function addJob(queue, id, name, payload)
  local q = prefix .. queue .. ':'
  id = addStandardJob(
    { q .. 'wait', q .. 'paused', q .. 'meta', q .. 'id', q .. 'completed', q .. 'delayed', q .. 'active',
      q .. 'events', q .. 'marker' },
    { cmsgpack.pack({ q, id, name, now() }), '{}', cmsgpack.pack({ attempts = 0 }) })
  if payload == '' then call('PERSIST', q .. id .. ':payload') else call('HSET', q .. id, 'payload', payload) end
end
