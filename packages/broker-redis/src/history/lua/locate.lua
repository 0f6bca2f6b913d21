-- Finds where joins resume. The answer goes through the gateway's stream, behind every message that it counts.
-- It has each request with the number of the first message to replay, or -1, and that of the newest.
local openHistory = require 'history/history'

local gateway, time, answers, known = args.gateway, now(), {}, {}
if not call('ZSCORE', liveGateways, gateway) then return end

local function locate(protocol, group, after)
  local history = openHistory(protocol)
  history.expire(group, time)
  local first, last, _, _, ids = history.bounds(group)
  if after ~= '' then
    local place = call('LPOS', ids, after)
    first = place and last - call('LLEN', ids) + place + 2 or -1
  end
  return string.format('%d,%d', first, last)
end

for at, lookup in ipairs(args.lookups) do
  local protocol, group, after = lookup.protocol, lookup.group, lookup.after
  local question = protocol .. ':' .. #group .. ':' .. group .. after
  known[question] = known[question] or locate(protocol, group, after)
  answers[at] = '[' .. lookup.request .. ',' .. known[question] .. ']'
end
call('XADD', gatewayKey(gateway, 'effects'), '*', 'located', '[' .. table.concat(answers, ',') .. ']')
