local keys = require 'actors/keys'
local actorsKey, sourceKey = keys.actorsKey, keys.sourceKey

-- Returns the head of a mailbox, as `turn-input.ts` in packages/wire reads it.
local function loadMail(protocol, name, most, time)
  local function ownKey(part) return actorsKey(protocol, part) .. ':' .. name end
  local head, messages, bytes = call('ZRANGE', ownKey('mail-order'), 0, most - 1, 'WITHSCORES'), {}, 0
  for at = 1, #head, 2 do
    if bytes >= MAIL_BYTES_PER_TURN then break end
    local id = head[at]
    local message, expiresAt = call('HGET', ownKey('mail'), id), call('ZSCORE', ownKey('mail-expiry'), id)
    messages[#messages + 1] = struct.pack('<I4c0ddI4c0', #id, id, head[at + 1], expiresAt or math.huge, #message, message)
    bytes = bytes + #message
  end
  local expired = call('ZRANGE', ownKey('mail-expiry'), '-inf', time, 'BYSCORE', 'LIMIT', 0, EXPIRED_PER_TURN)
  for at, id in ipairs(expired) do expired[at] = struct.pack('<I4c0', #id, id) end
  local nextExpiry = call('ZRANGE', ownKey('mail-expiry'), #expired, #expired, 'WITHSCORES')[2]
  return struct.pack('<I4I4', 1, #messages) .. table.concat(messages) .. struct.pack('<I4', #expired) .. table.concat(expired)
    .. struct.pack('<d', nextExpiry or math.huge)
end

-- Returns what the actors of a job need for their turns, as `turn-input.ts` reads it. `finished` has a byte for each.
local function loadTurns(protocol, names, finished, time)
  local records, members, inboxes = actorsKey(protocol, 'records'), actorsKey(protocol, 'members'), actorsKey(protocol, 'inbox:')
  local parts, room, NONE = {}, BYTES_PER_JOB, '\0\0\0\0'

  -- Adds a list's first entries: at least one, and more while `each` says that there is room. Entries may be large, so
  -- they are read in steps that grow.
  local function addHead(key, most, each)
    local countAt, count, step, hasRoom = #parts + 1, 0, 4, true
    parts[countAt] = NONE
    while hasRoom and count < most do
      -- Redis formats a number slowly, as a float, so the first step's are given as text.
      local entries = count == 0 and call('LRANGE', key, '0', '3') or call('LRANGE', key, count, math.min(count + step, most) - 1)
      for _, entry in ipairs(entries) do
        parts[#parts + 1] = struct.pack('<I4', #entry)
        parts[#parts + 1] = entry
        count, room = count + 1, room - #entry
        hasRoom = each(entry) and room > 0
        if not hasRoom then break end
      end
      hasRoom, step = hasRoom and #entries == step, 2 * step
    end
    parts[countAt] = struct.pack('<I4', count)
    return count
  end

  local name, events, wantsMail
  local function always() return true end
  local function onItem(item)
    local tag = string.byte(item)
    wantsMail = wantsMail or tag > 1
    if tag ~= 1 then parts[#parts + 1] = NONE return true end
    events = events + addHead(sourceKey(protocol, name, string.sub(item, 2)), EVENTS_PER_SOURCE, always)
    return events < EVENTS_PER_ACTOR
  end

  local list, at = {}, 1
  while at <= #names do list[#list + 1], at = struct.unpack('<I4c0', names, at) end

  -- Records are read several in a call, but only as many as would fit if all were as large as the largest so far.
  local someRecords, someMembers, readFrom, readTo, largest = nil, nil, 0, 0, 0
  local function readStored(index)
    if index > readTo then
      readFrom, readTo = index, math.min(#list, index + (index > 1 and math.min(31, math.floor(room / (largest + 1))) or 0))
      someRecords = call('HMGET', records, unpack(list, readFrom, readTo))
      someMembers = call('HMGET', members, unpack(list, readFrom, readTo))
    end
    local record, attached = someRecords[index - readFrom + 1] or '', someMembers[index - readFrom + 1] or ''
    if #record + #attached > largest then largest = #record + #attached end
    return record, attached
  end

  for index = 1, #list do
    name, events, wantsMail = list[index], 0, false
    if room <= 0 or string.byte(finished, index) == 1 then
      parts[#parts + 1] = struct.pack('<I4c0I4I4I4I4', #name, name, 0, 0, 0, 0)
    else
      local record, attached = readStored(index)
      -- Lua copies a string byte by byte, so what may be large is copied once only, at the end.
      parts[#parts + 1], parts[#parts + 2] = struct.pack('<I4c0I4', #name, name, #record), record
      parts[#parts + 1], parts[#parts + 2] = struct.pack('<I4', #attached), attached
      addHead(inboxes .. name, ITEMS_PER_ACTOR, onItem)
      local mailToLoad = wantsMail and record ~= '' and struct.unpack('<I4', record, 2) or 0
      local mail = mailToLoad > 0 and loadMail(protocol, name, mailToLoad, time) or NONE
      parts[#parts + 1] = mail
      room = room - #record - #attached - #mail
    end
  end
  return table.concat(parts)
end

return { mail = loadMail, turns = loadTurns }
