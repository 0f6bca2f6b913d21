-- Every key of an actor follows from its protocol and its name. Names are the user's text, so they come last.
local function actorsKey(protocol, part)
  return prefix .. 'actors:' .. protocol .. ':' .. part
end

local function sourceKey(protocol, name, source)
  return actorsKey(protocol, 'source:') .. #name .. ':' .. name .. source
end

-- The bytes in each actor's inbox and mailbox that is not empty, as members inbox:PROTOCOL@NAME and mailbox:PROTOCOL@NAME.
local weights = prefix .. 'actors:weights'

-- The actors whose posts wait for room, as PROTOCOL@NAME with the weight of the inbox; and the totals 'bytes' and 'moves'.
local stalled, stalledTotals = prefix .. 'actors:stalled', prefix .. 'actors:stalled-totals'

return { actorsKey = actorsKey, sourceKey = sourceKey, weights = weights, stalled = stalled, stalledTotals = stalledTotals }
