-- Tells a live gateway what Redis holds for it, and gives its tasks any credit that they lack. The answer goes through the
-- gateway's stream, behind every commit so far, so what is neither listed nor seen finished by then has been lost.
-- The answer is lines of words, as `parseAudit` in auditor.ts reads them.
local directory = require 'users/directory'
local keptBatches = require 'recovery/kept-batches'

local gateway = args.gateway
if not call('ZSCORE', liveGateways, gateway) then return end
local function key(name) return gatewayKey(gateway, name) end

local lostTasks = {}
for _, task in ipairs(args.tasks) do
  local job = call('HMGET', queueKey(task.queue) .. task.id, 'size', 'credit')
  if not job[1] then
    lostTasks[#lostTasks + 1] = task.id
  elseif tonumber(job[2] or 0) < tonumber(task.credit) then
    require('tasks/signal')(task.queue, task.id, task.credit)
  end
end

-- Each task that has a job, behind its protocol. Every queue of tasks that is not empty has a count.
local function storedTasks()
  local words, start = {}, gateway .. '-'
  for _, field in ipairs(call('HKEYS', require('usage/counts').key)) do
    local protocol = string.match(field, '^posts:(.*):tasks%-jobs$')
    for _, id in ipairs(protocol and require('queue/bullmq').list(queueKey(TASK_QUEUE .. protocol), math.huge) or {}) do
      if string.sub(id, 1, #start) == start then words[#words + 1] = protocol .. ' ' .. id end
    end
  end
  return words
end

-- Binds may have been lost too, so the gateway gets every effect on a user until it has listed its users again.
if args.takesInventory then call('SREM', directory.listed, gateway) end

local head = { args.serial, args.lastQueued, call('SISMEMBER', directory.listed, gateway) }
local lines = { head, keptBatches(gateway), lostTasks, call('HKEYS', key('owed')) }
if args.takesInventory then
  lines[5], lines[6], lines[7] = call('HKEYS', key('sessions')), storedTasks(), call('HGETALL', key('usage'))
end
for at, words in ipairs(lines) do lines[at] = table.concat(words, ' ') end
local answer = table.concat(lines, '\n')

-- This succeeds only if the stream is behind the cursor, and makes sure that later entries come after it.
redis.pcall('XADD', key('effects'), args.cursor, 'filler', '')
local written = call('HINCRBY', key('window'), 'written', digits(#answer + ENTRY_BYTES))
call('XADD', key('effects'), '*', 'audit', answer, 'end', digits(written))
