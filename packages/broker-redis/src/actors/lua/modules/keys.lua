-- Every key of an actor follows from its protocol and its name. Names are the user's text, so they come last.
local function actorsKey(protocol, part)
  return prefix .. 'actors:' .. protocol .. ':' .. part
end

local function sourceKey(protocol, name, source)
  return actorsKey(protocol, 'source:') .. #name .. ':' .. name .. source
end

return { actorsKey = actorsKey, sourceKey = sourceKey }
