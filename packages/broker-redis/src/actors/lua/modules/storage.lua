-- Applies ops to the storage of actors. `ops.ts` in packages/wire says what each one does.
-- An actor whose inbox was empty, or whose turn has ended, is then named in a job. That job is its lock.
local addJob = require 'queue/add-job'
local usage = require 'usage/counts'
local keys = require 'actors/keys'
local actorsKey, sourceKey = keys.actorsKey, keys.sourceKey

-- The selected actor, and the keys and fields of its protocol.
local protocol, name, inbox, inboxes, queuedField, stateField, records
-- A call costs far more than an argument, so these are gathered: the changes to counts, and the fields to set by hash.
local counts, weights, stores, stalls
-- The actors that may need a job, in order. One whose turn has ended needs it only if its inbox is not empty.
local due, isSureByInbox, unsure
local time, isBacklog
local ops = {}

local function add(sums, key, amount) sums[key] = (sums[key] or 0) + amount end
local function weigh(part, bytes) add(weights, part .. ':' .. protocol .. '@' .. name, bytes) end
local function weighPosts(bytes, hops)
  weigh('inbox', bytes)
  add(counts, 'hops:' .. protocol .. ':' .. digits(hops), bytes)
end
local function ownKey(part) return actorsKey(protocol, part) .. ':' .. name end

-- A line is false for the quiet one, true for backlogs, or for a retry the worker that it failed on.
local function noteDue(line, isSure)
  if isSureByInbox[inbox] == nil then due[#due + 1] = { protocol, name, inbox, line } end
  isSureByInbox[inbox] = isSure
  if not isSure then unsure[#unsure + 1] = inbox end
end

-- Posts have a share apart from frames. Otherwise waiting frames could take all the room that their own posts need.
local function fieldFor(source)
  return string.sub(source, 1, #RUN_SOURCE) == RUN_SOURCE and queuedField or 'posts:' .. protocol .. ':actors'
end

local function append(key, entry, command, field)
  add(counts, field or queuedField, #entry + ITEM_BYTES)
  return call(command or 'RPUSH', key, entry)
end

-- Redis formats a number slowly, as a float, so the usual ones are given as text.
local function remove(key, count, bytes, field)
  add(counts, field or queuedField, -bytes - count * ITEM_BYTES)
  if count > 0 then call('LTRIM', key, count == 1 and '1' or count, '-1') end
end

local function setScore(part, score)
  if score == math.huge then return call('ZREM', actorsKey(protocol, part), name) end
  call('ZADD', actorsKey(protocol, part), score, name)
end

function ops.select(inProtocol, actor)
  if inProtocol ~= protocol then
    inboxes, records = actorsKey(inProtocol, 'inbox:'), actorsKey(inProtocol, 'records')
    queuedField, stateField = 'queued:' .. inProtocol .. ':actors', 'state:' .. inProtocol .. ':actors'
  end
  protocol, name, inbox = inProtocol, actor, inboxes .. actor
end

function ops.push(_, item)
  if append(inbox, item) == 1 then noteDue(isBacklog, true) end
end

function ops.hold(source, item)
  time = time or struct.pack('<d', now())
  return append(sourceKey(protocol, name, source), time .. item, 'RPUSH', fieldFor(source))
end

function ops.interrupt(_, item)
  if append(inbox, item, 'LPUSH') == 1 then return noteDue(false, true) end
  require('actors/interrupt')(protocol, name)
end

function ops.post(source, event, weight, hops)
  weighPosts(weight, hops)
  if ops.hold(source, event) == 1 then ops.push('', '\1' .. source) end
end

function ops.reply(client, answer) require('delivery/reply')(client, 'answer', answer) end

function ops.runs(gateway, connections, batch, change)
  local runs, number = gatewayKey(gateway, 'runs'), digits(batch)
  if call('HINCRBY', runs, number, change) > 0 then return call('APPEND', runs .. ':' .. number, connections .. ' ') end
  call('HDEL', runs, number)
  call('DEL', runs .. ':' .. number)
end

function ops.take(line, failedBy, items, bytes)
  remove(inbox, items, bytes)
  noteDue(line == 'retry' and failedBy or line == 'backlog', false)
end

function ops.takeAndHold(source, _, events, bytes) remove(sourceKey(protocol, name, source), events, bytes, fieldFor(source)) end

function ops.takeFrom(source, _, events, bytes)
  ops.takeAndHold(source, '', events, bytes)
  if call('EXISTS', sourceKey(protocol, name, source)) == 1 then ops.push('', '\1' .. source) end
end

function ops.weigh(_, _, weight, hops) weighPosts(weight, hops) end
function ops.stall(_, _, isStalled, hasMoved) stalls[#stalls + 1] = { protocol .. '@' .. name, isStalled > 0, hasMoved > 0 } end
function ops.putBack(_, item) append(inbox, item, 'LPUSH') end
function ops.wake(_, _, at) setScore('wakes', at) end
function ops.list(list, _, since) setScore(list, since) end

function ops.store(part, value, growth)
  if growth ~= 0 then add(counts, stateField, growth) end
  local key = part == 'records' and records or actorsKey(protocol, part)
  if value == '' then return call('HDEL', key, name) end
  local fields = stores[key] or {}
  stores[key], fields[#fields + 1], fields[#fields + 2] = fields, name, value
end

local function countMail(sign, bytes)
  add(counts, stateField, sign * (bytes + MAIL_BYTES))
  weigh('mailbox', sign * (bytes + MAIL_BYTES))
  add(counts, 'deliveries:' .. protocol, sign)
end

function ops.addMail(id, message, number, expiresAt)
  if call('HSETNX', ownKey('mail'), id, message) == 0 then return end
  call('ZADD', ownKey('mail-order'), number, id)
  if expiresAt ~= math.huge then call('ZADD', ownKey('mail-expiry'), expiresAt, id) end
  countMail(1, 3 * #id + #message)
end

function ops.settle(id, event, upTo)
  local number = call('ZSCORE', ownKey('mail-order'), id)
  if not number or tonumber(number) > upTo then return end
  countMail(-1, 3 * #id + call('HSTRLEN', ownKey('mail'), id))
  call('HDEL', ownKey('mail'), id)
  call('ZREM', ownKey('mail-order'), id)
  call('ZREM', ownKey('mail-expiry'), id)
  if event ~= '' then ops.post(MAILBOX_SOURCE, event, #event + ITEM_BYTES, 0) end
end

local function writeGathered()
  -- A commit ends one turn of each actor that its job names, so these lists are short enough to unpack.
  for key, fields in pairs(stores) do call('HSET', key, unpack(fields)) end
  for field, amount in pairs(counts) do usage.add(usage.key, field, amount) end
  for member, amount in pairs(weights) do
    if amount ~= 0 and tonumber(call('ZINCRBY', keys.weights, amount, member)) <= 0 then call('ZREM', keys.weights, member) end
  end
  for _, stall in ipairs(stalls) do require('actors/stall')(unpack(stall)) end
end

local function nameInJobs()
  local areAllEmpty = #unsure > 1 and call('EXISTS', unpack(unsure)) == 0
  -- By line, and then by protocol. Past a few jobs' worth, even quiet actors are a backlog.
  local lines = { [false] = {}, [true] = {} }
  for _, actor in ipairs(due) do
    local protocol, name, inbox, line = actor[1], actor[2], actor[3], actor[4]
    if isSureByInbox[inbox] or (not areAllEmpty and call('EXISTS', inbox) == 1) then
      line = line or #(lines[false][protocol] or '') >= 4 * ACTORS_PER_JOB
      lines[line] = lines[line] or {}
      local names = lines[line][protocol] or {}
      lines[line][protocol], names[#names + 1] = names, struct.pack('<I4c0', #name, name)
    end
  end
  for line, byProtocol in pairs(lines) do
    for protocol, names in pairs(byProtocol) do
      for start = 1, #names, ACTORS_PER_JOB do
        local queue, payload = ACTOR_QUEUE .. protocol, table.concat(names, '', start, math.min(start + ACTORS_PER_JOB - 1, #names))
        if type(line) == 'string' then require('actors/name-in-retry')(queue, payload, line) else addJob(queue, '', 'actors', payload, line) end
      end
    end
  end
end

-- Fails if ops are malformed, so that a script can find out before its first write. It steps over their payloads.
-- One call reads the numbers that end an op together with the start of the next.
local function check(blob)
  if blob == '' then return end
  local read, hasActor = struct.unpack, false
  local op, _, size, at = read('<Bc0I4c0I4', blob)
  repeat
    local isLast = at + size + 16 > #blob
    local first, second, nextOp, _, nextSize, nextAt = read(isLast and '<dd' or '<ddBc0I4c0I4', blob, at + size)
    hasActor = hasActor or op == 'select'
    if not (ops[op] and (hasActor or op == 'reply' or op == 'runs') and first == first and second == second) then
      error('the op ' .. op .. ' is unknown, has no actor, or has a NaN')
    end
    op, size, at = nextOp, nextSize, nextAt
  until isLast
end

-- `areBacklog` gives the line for the actors that the ops wake.
local function apply(blob, areBacklog)
  counts, weights, stores, stalls, due, isSureByInbox, unsure, isBacklog = {}, {}, {}, {}, {}, {}, {}, areBacklog
  local at, read = 1, struct.unpack
  while at <= #blob do
    local op, text, bytes, first, second, behind = read('<Bc0I4c0I4c0dd', blob, at)
    ops[op](text, bytes, first, second)
    at = behind
  end
  writeGathered()
  nameInJobs()
end

return { check = check, apply = apply }
