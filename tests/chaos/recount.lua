--[[
Counts again, at one instant, what a deployment's usage says that it holds.

Arguments: its prefix; what an item of an inbox, and a parked record, take besides their bytes.
Returns a sentence for each count that differs.
]]
local call, prefix, itemBytes, recordBytes = redis.call, KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
local names = { 'jobs', 'inboxes', 'deliveries', 'histories', 'parked frames', 'the state of connections that have gone' }
local counted, found = { 0, 0, 0, 0, 0, 0 }, { 0, 0, 0, 0, 0, 0 }

local function sum(items, each)
  local total = 0
  for _, item in ipairs(items) do total = total + each(item) end
  return total
end

local function sizeOf(items, besides)
  return sum(items, string.len) + #items * besides
end

local usage = call('HGETALL', prefix .. 'usage')
for at = 1, #usage, 2 do
  local share, part = string.match(usage[at], '^(%l+):[^:]*:?(.*)')
  local index = (share == 'queued' or share == 'posts' or share == 'completions') and (part == 'actors' and 2 or 1)
    or ({ deliveries = 3, history = 4, parked = 5 })[share or '']
  if index then counted[index] = counted[index] + usage[at + 1] end
end

for _, key in ipairs(call('KEYS', prefix .. '*')) do
  local name, index, amount = string.sub(key, #prefix + 1), nil, 0
  local function is(pattern) return string.find(name, pattern) end
  if is('^%l+%-v%d+[^:]*:[^:]+$') and call('TYPE', key).ok == 'hash' then
    index, amount = 1, call('HGET', key, 'size') or 0
  elseif is('^actors:[^:]+:inbox:') or is('^actors:[^:]+:source:') then
    index, amount = 2, sizeOf(call('LRANGE', key, 0, -1), itemBytes)
  elseif is('^actors:[^:]+:mail:') then
    index, amount = 3, call('HLEN', key)
  elseif is('^history:[^:]+:bytes$') then
    index, amount = 4, sum(call('HVALS', key), tonumber)
  elseif is('^parked') then
    index, amount = 5, sizeOf(call('HVALS', key), name == 'parked' and recordBytes or 0)
  elseif is('^gateway:[^:]+:usage$') and call('EXISTS', string.sub(key, 1, -6) .. 'sessions') == 0 then
    counted[6] = counted[6] + sum(call('HVALS', key), tonumber)
  end
  if index then found[index] = found[index] + amount end
end

local differences = {}
for index, name in ipairs(names) do
  if counted[index] ~= found[index] then
    differences[#differences + 1] = string.format('the usage counts %d for %s, and a recount %d', counted[index], name, found[index])
  end
end
return differences
