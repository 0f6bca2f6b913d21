--[[
Goes around every command, and takes Redis's own clock and chance out of it.

Arguments: those of the command's script, and then the simulated time in ms.
Returns the keys that a blocked client may be waiting for, and what the script returns.
]]
local real, time, woken = redis.call, tonumber(table.remove(ARGV)), {}
-- Keys expire, and entries of streams are dated, so far ahead that the real clock never gets there.
local AHEAD, EXPIRIES = 1e13, 'simulation:expiries'

-- Each key is listed with the earliest time at which it may expire.
for _, key in ipairs(real('ZRANGE', EXPIRIES, '-inf', string.format('(%d', time), 'BYSCORE')) do
  local at = real('PEXPIRETIME', key)
  if at >= AHEAD + time then real('ZADD', EXPIRIES, at - AHEAD, key) else real('ZREM', EXPIRIES, key) end
  if at >= 0 and at < AHEAD + time then real('DEL', key) end
end

local function expiry(key, ms)
  real('ZADD', EXPIRIES, 'LT', time + ms, key)
  return string.format('%d', AHEAD + time + ms)
end

local function call(command, key, ...)
  if command == 'TIME' then
    return { string.format('%d', time / 1000), string.format('%d', time % 1000 * 1000) }
  elseif key == nil then
    return real(command)
  elseif command == 'SET' then
    local args = { ... }
    for at = 2, #args do
      if args[at] == 'PX' then args[at], args[at + 1] = 'PXAT', expiry(key, args[at + 1]) end
    end
    return real(command, key, unpack(args))
  elseif command == 'PEXPIRE' then
    return real('PEXPIREAT', key, expiry(key, ...))
  elseif command == 'PTTL' then
    local at = real('PEXPIRETIME', key)
    return at < 0 and at or at - AHEAD - time
  elseif command == 'SMEMBERS' or command == 'KEYS' then
    local items = real(command, key)
    table.sort(items)
    return items
  elseif command == 'HRANDFIELD' then
    local fields = real('HGETALL', key)
    return { unpack(fields, 1, math.min(#fields, 2 * ...)) }
  elseif command == 'XADD' or command == 'ZADD' or command == 'RPUSH' or command == 'LPUSH' then
    woken[#woken + 1] = key
    -- If the clock has been set back, this fails, and '*' gives the id behind the last one, as it would.
    local id = command == 'XADD' and ... == '*' and redis.pcall(command, key, string.format('%d-*', AHEAD + time), select(2, ...))
    if type(id) == 'string' then return id end
  end
  return real(command, key, ...)
end

local redis = {
  call = call,
  error_reply = redis.error_reply,
  pcall = function(...)
    local isDone, result = pcall(call, ...)
    return (isDone or type(result) == 'table') and result or not isDone and { err = result }
  end,
}

local function script()
--- @script
end

local result = script()
return { table.concat(woken, '\n'), result or false }
