local usage = require 'usage/counts'

local summaries = prefix .. 'parked'

local function keyOf(connection, name)
  return prefix .. 'parked:' .. connection .. ':' .. name
end

-- A tail is one record of many frames. 'tail-frames' counts those beyond the first of each.
local function countRecord(protocol, bytes, frames, sign)
  usage.add(usage.key, 'parked:' .. protocol, sign * (bytes + PARKED_RECORD_BYTES))
  usage.add(usage.key, 'tail-frames', sign * (frames - 1))
end

local function addSession(protocol, connection, digest, session)
  if call('HSET', keyOf(connection, 'sessions'), digest, session) == 1 then
    usage.add(usage.key, 'parked:' .. protocol, #session)
  end
end

local function add(protocol, connection, record)
  call('HSET', keyOf(connection, 'payloads'), record.id, record.payload)
  if call('HSET', summaries, record.id, record.summary) == 1 then
    countRecord(protocol, #record.summary + #record.payload, record.count, 1)
  end
end

-- How many frames a record holds, or nothing if it has gone.
local function framesIn(id)
  local summary = call('HGET', summaries, id)
  return summary and (tonumber(string.match(summary, ',"count":(%d+)')) or 1)
end

local function remove(protocol, connection, id, frames)
  local payloads = keyOf(connection, 'payloads')
  countRecord(protocol, call('HSTRLEN', summaries, id) + call('HSTRLEN', payloads, id), frames, -1)
  call('HDEL', payloads, id)
  call('HDEL', summaries, id)
end

return { summaries = summaries, keyOf = keyOf, addSession = addSession, add = add, framesIn = framesIn, remove = remove }
