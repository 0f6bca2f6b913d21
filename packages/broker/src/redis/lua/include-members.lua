-- Each summary has a key of its own, so that it lapses by itself. The roll is how they are found.
local roll = prefix .. 'members'

local function memberKey(id)
  return prefix .. 'member:' .. id
end
