-- The sweep's steps through one protocol's actors. Each moves `place` on. Actors that are only stored are never looked at.
local actorsKey = require('actors/keys').actorsKey
local usage = require 'usage/counts'

local KEYS_PER_STEP, MEMBERS_PER_STEP, OLDEST_HAND_OVERS = 4096, 256, 8
-- Behind a deeper queue, an actor that is named in no job cannot be told from one that waits its turn.
local MOST_JOBS = 128

-- The actors that have yet to have their turn in some job, as a set; or nil if there are too many jobs to read.
local function namedIn(q)
  local ids, named = require('queue/bullmq').list(q, MOST_JOBS), {}
  if not ids then return nil end
  for _, id in ipairs(ids) do
    local job = call('HMGET', q .. id, 'payload', 'progress:finished')
    local names, at, index, name = job[1] or '', 1, 1, nil
    while at <= #names do
      name, at = struct.unpack('<I4c0', names, at)
      if string.byte(job[2] or '', index) ~= 1 then named[name] = true end
      index = index + 1
    end
  end
  return named
end

local function op(name, text, bytes) return struct.pack('<Bc0I4c0I4c0dd', #name, name, #text, text, #bytes, bytes, 0, 0) end

-- A run is held for a retry or a hand-over, and the end of either puts it back. After a loss of writes, a connection can
-- have a second run, which that end passes over.
local function isStranded(protocol, name)
  return call('EXISTS', actorsKey(protocol, 'inbox:') .. name) == 0
    and not call('ZSCORE', actorsKey(protocol, 'retrying'), name)
    and not call('ZSCORE', actorsKey(protocol, 'handing-over'), name)
end

-- Names again each actor whose inbox no job names, and puts stranded runs back.
local function inboxes(protocol, place)
  if tonumber(call('HGET', usage.key, 'queued:' .. protocol .. ':actors') or 0) == 0 then
    place.keys, place.hurriedLaps = '0', 0
    return
  end
  local named = namedIn(queueKey(ACTOR_QUEUE .. protocol))
  if not named then return end
  local start = actorsKey(protocol, '')
  local page = call('SCAN', place.keys, 'MATCH', string.gsub(start, '%p', '\\%0') .. '[is]*', 'COUNT', KEYS_PER_STEP)
  place.keys = page[1]
  if place.keys == '0' then place.hurriedLaps = math.max(0, place.hurriedLaps - 1) end

  -- Sorting also brings together any key that SCAN has given twice.
  table.sort(page[2])
  local turns = {}
  for at, key in ipairs(page[2]) do
    local part, rest = string.match(string.sub(key, #start + 1), '^(%l+):(.*)')
    if part == 'inbox' and not named[rest] and key ~= page[2][at - 1] then
      turns[#turns + 1] = op('select', protocol, rest) .. op('take', 'backlog', '')
    elseif part == 'source' then
      local length, both = string.match(rest, '^(%d+):(.*)')
      local name, source = string.sub(both, 1, length), string.sub(both, length + 1)
      if string.sub(source, 1, #RUN_SOURCE) == RUN_SOURCE and isStranded(protocol, name) then
        require('actors/storage').apply(op('select', protocol, name) .. op('push', '', '\1' .. source), true)
      end
    end
  end
  -- To end a turn that has used nothing is to name the actor again.
  if turns[1] then require('actors/storage').apply(table.concat(turns), true) end
end

-- Adds to `found` the protocol, name and members of some actors: those whose hand-overs have lasted longest, and a page of
-- a lap that begins when a gateway has been wound up.
local function members(protocol, place, found)
  local key = actorsKey(protocol, 'members')
  for _, name in ipairs(call('ZRANGE', actorsKey(protocol, 'handing-over'), 0, OLDEST_HAND_OVERS - 1)) do
    found[#found + 1] = { protocol, name, call('HGET', key, name) or '' }
  end
  if place.members == '0' then
    local ended = require('recovery/ended-gateways').newest()
    if ended == place.ended then return end
    place.ended = ended
  end
  local page = call('HSCAN', key, place.members, 'COUNT', MEMBERS_PER_STEP)
  place.members = page[1]
  for at = 1, #page[2], 2 do found[#found + 1] = { protocol, page[2][at], page[2][at + 1] } end
end

-- Wakes a page of the actors that wait for a retry, in a lap that begins when Redis's clock has been set back.
local function retries(protocol, place, time)
  local page = call('ZSCAN', actorsKey(protocol, 'retrying'), place.retries, 'COUNT', KEYS_PER_STEP)
  for at = 1, #page[2], 2 do call('ZADD', actorsKey(protocol, 'wakes'), 'XX', 'LT', digits(time), page[2][at]) end
  place.retries = page[1] ~= '0' and page[1] or nil
end

return { inboxes = inboxes, members = members, retries = retries }
