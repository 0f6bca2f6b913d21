-- Begins every script. Its names are known in the script and in each module, and so are the constants of `scripts.ts`.
-- The only key passed is the deployment's prefix, whose hash tag puts all others in its slot.
local call = redis.call
local prefix = KEYS[1]
local liveGateways = prefix .. 'gateways'
local lostGateways = prefix .. 'gateways:lost'

local function gatewayKey(gateway, name)
  return prefix .. 'gateway:' .. gateway .. ':' .. name
end

local function queueKey(queue)
  return prefix .. queue .. ':'
end

-- Redis would format a number as a float, which is slow.
local function digits(number)
  return string.format('%d', number)
end

-- Redis's clock, in milliseconds, so that no two machines' clocks are ever compared.
local function now()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- `require 'FOLDER/NAME'` gives what FOLDER/lua/modules/NAME.lua returns. Lua builds every function anew at each call of
-- a script, so a module that is seldom needed is required where it is used. `bundle.ts` defines `buildModule`.
local modules, buildModule = {}

local function require(name)
  local module = modules[name] or buildModule(name)
  modules[name] = module
  return module
end
