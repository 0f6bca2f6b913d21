-- Pushes a wake item to the actors whose time has come, a job's worth of each protocol.
-- Returns the ms until it should be called again, or -1 if no actor waits to be woken.
local actorsKey = require('actors/keys').actorsKey

-- With this many jobs of backlog, more would only wait in memory. They still come slowly, so that a flood cannot stop timers.
local DEEP_JOBS, DEEP_WAIT_MS = 16, 50
local FEW_ACTORS = 32

local time, waitMs = now(), math.huge
local item = struct.pack('<Bd', 2, time)
local function op(name, text, bytes) return struct.pack('<Bc0I4c0I4c0dd', #name, name, #text, text, #bytes, bytes, 0, 0) end

for _, protocol in ipairs(args.protocols) do
  local wakes = actorsKey(protocol, 'wakes')
  local due, ops = call('ZRANGE', wakes, '-inf', time, 'BYSCORE', 'LIMIT', 0, ACTORS_PER_JOB), {}
  if #due > 0 then
    call('ZREMRANGEBYRANK', wakes, 0, #due - 1)
    for at, name in ipairs(due) do ops[at] = op('select', protocol, name) .. op('push', '', item) end
    require('actors/storage').apply(table.concat(ops), #due > FEW_ACTORS)
  end
  local nextAt = call('ZRANGE', wakes, 0, 0, 'WITHSCORES')[2]
  if nextAt then
    local isDeep = call('ZCARD', queueKey(ACTOR_QUEUE .. protocol) .. 'prioritized') >= DEEP_JOBS
    waitMs = math.min(waitMs, math.max(math.ceil(nextAt - time), isDeep and DEEP_WAIT_MS or 0))
  end
end
return waitMs < 2 ^ 31 and waitMs or -1
