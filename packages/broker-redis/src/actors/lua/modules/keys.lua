-- Every key of an actor follows from its protocol and its name. Names are the user's text, so they come last.
local function actorsKey(protocol, part)
  return prefix .. 'actors:' .. protocol .. ':' .. part
end

local function sourceKey(protocol, name, source)
  return actorsKey(protocol, 'source:') .. #name .. ':' .. name .. source
end

-- The bytes in each actor's inbox and mailbox that is not empty, as members inbox:PROTOCOL@NAME and mailbox:PROTOCOL@NAME.
local weights = prefix .. 'actors:weights'

return { actorsKey = actorsKey, sourceKey = sourceKey, weights = weights }
