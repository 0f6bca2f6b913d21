-- Each summary has a key of its own, so that it lapses by itself. This set lists them.
local set = prefix .. 'members'

local function keyOf(id)
  return prefix .. 'member:' .. id
end

-- Each member as (id, ms left to live, summary).
local function read()
  local members = {}
  for _, id in ipairs(call('SMEMBERS', set)) do
    local summary = call('GET', keyOf(id))
    if summary then members[#members + 1] = { id, call('PTTL', keyOf(id)), summary } end
  end
  return members
end

return { set = set, keyOf = keyOf, read = read }
