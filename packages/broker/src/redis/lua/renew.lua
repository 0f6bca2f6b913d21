--[[
  Renews the leases on jobs.

  Arguments: the lease in ms; a list of (queue, job id, token).
  Returns the tokens whose leases had already ended.
]]
--- @bullmq extendLock

local leaseMs, lost = arg(), {}
for _ = 1, count() do
  local q = prefix .. arg() .. ':'
  local id, token = arg(), arg()
  if extendLock({ q .. id .. ':lock', q .. 'stalled' }, { token, leaseMs, id }) ~= 1 then lost[#lost + 1] = token end
end
return lost
