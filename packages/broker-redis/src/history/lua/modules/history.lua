local usage = require 'usage/counts'

-- The histories of one protocol's groups. Each group has three lists: its messages; when each expires, with its size; and
-- their ids. The ids may begin with one more, which was spared when all its messages had gone.
return function(protocol)
  local start, field, history = prefix .. 'history:' .. protocol .. ':', 'history:' .. protocol, {}
  -- By group: the number of its newest message; its size; when its oldest message expires; since when it has had none.
  local lasts, sizes, expiry, spared = start .. 'last', start .. 'bytes', start .. 'expiry', start .. 'spared'
  local function keysOf(group) return start .. 'messages:' .. group, start .. 'facts:' .. group, start .. 'ids:' .. group end

  local function resize(group, bytes)
    usage.add(usage.key, field, bytes)
    return call('HINCRBY', sizes, group, bytes)
  end

  -- Removes a group's oldest messages, for as long as `goes(index, expiresAt)` says so.
  local function drop(group, goes)
    local messages, facts, ids = keysOf(group)
    local count, bytes, step, nextExpiry = 0, 0, 2
    repeat
      local some = call('LRANGE', facts, count, count + step - 1)
      for _, fact in ipairs(some) do
        local expiresAt, size = struct.unpack('<dI4', fact)
        if not goes(count, expiresAt) then nextExpiry = expiresAt break end
        count, bytes = count + 1, bytes + size
      end
      step = math.min(4 * step, 1024)
    until nextExpiry or #some == 0
    if nextExpiry then call('ZADD', expiry, nextExpiry, group) else call('ZREM', expiry, group) end
    if count == 0 then return end
    call('LTRIM', messages, count, -1)
    call('LTRIM', facts, count, -1)
    call('LTRIM', ids, -math.max(1, call('LLEN', facts)), -1)
    resize(group, -bytes)
    if not nextExpiry then call('ZADD', spared, now(), group) end
  end

  local function remove(group)
    usage.add(usage.key, field, -(call('HGET', sizes, group) or 0))
    call('DEL', keysOf(group))
    for _, hash in ipairs({ lasts, sizes }) do call('HDEL', hash, group) end
    call('ZREM', spared, group)
  end

  -- A full share stops no message. The oldest go, which a client that needed them learns as a gap: first those of a group
  -- that takes much, then spared ids, then whatever would expire soonest.
  local function makeRoom(group, limit)
    while tonumber(call('HGET', usage.key, field) or 0) > limit do
      local isLarge = tonumber(call('HGET', sizes, group) or 0) > math.max(limit / 8, HISTORY_GROUP_BYTES)
      local unused = not isLarge and call('ZRANGE', spared, 0, 0)[1]
      local victim = isLarge and group or call('ZRANGE', expiry, 0, 0)[1]
      if unused then
        remove(unused)
      elseif victim then
        local most = call('LLEN', (keysOf(victim))) / 8
        drop(victim, function(index) return index < most end)
      else
        return call('HDEL', usage.key, field)
      end
    end
  end

  function history.append(append)
    local group, size, new = append.group, append.size, append.messages
    local messages, facts, ids = keysOf(group)
    local time, added, bytes, length = now(), #new / 2, 0, 0
    local left = added
    -- A history that begins again must not reuse the numbers of one that a gateway may still be replaying.
    if call('HSETNX', lasts, group, string.format('%d', time * 1000)) == 1 then bytes = HISTORY_GROUP_BYTES end
    call('HINCRBY', lasts, group, left)
    call('ZREM', spared, group)
    while left > 0 do
      local newIds, newMessages, newFacts = {}, {}, {}
      for at = 1, math.min(left, 1000) do
        local index = 2 * (added - left + at)
        newIds[at], newMessages[at] = new[index - 1], new[index]
        local taken = HISTORY_MESSAGE_BYTES + #newIds[at] + #newMessages[at]
        newFacts[at], bytes = struct.pack('<dI4', time + append.ttlMs, taken), bytes + taken
      end
      call('RPUSH', ids, unpack(newIds))
      call('RPUSH', facts, unpack(newFacts))
      left, length = left - #newIds, call('RPUSH', messages, unpack(newMessages))
    end
    resize(group, bytes)
    local excess = length - size - math.max(size, HISTORY_SURPLUS_MESSAGES)
    if length > size then
      local first = math.max(0, excess, length - size - added)
      for at, fact in ipairs(call('LRANGE', facts, first, length - size - 1)) do
        local expiresAt, taken = struct.unpack('<dI4', fact)
        call('LSET', facts, first + at - 1, struct.pack('<dI4', math.min(expiresAt, time + HISTORY_SURPLUS_MS), taken))
      end
    end
    drop(group, function(index, expiresAt) return index < excess or expiresAt <= time end)
    makeRoom(group, append.limit)
  end

  function history.expire(group, time)
    drop(group, function(_, expiresAt) return expiresAt <= time end)
  end

  function history.sweep(time, most)
    for _, group in ipairs(call('ZRANGE', expiry, '-inf', time, 'BYSCORE', 'LIMIT', 0, most)) do history.expire(group, time) end
  end

  -- Returns the numbers of the oldest message and of the newest, and the keys of the messages, their facts and the ids.
  function history.bounds(group)
    local last = tonumber(call('HGET', lasts, group) or 0)
    return last - call('LLEN', (keysOf(group))) + 1, last, keysOf(group)
  end

  return history
end
