-- Reads a page of a group's history. Returns the number that it begins at, the ids, and the messages.
local openHistory = require 'history/history'

local oldest, last, messages, facts, ids = openHistory(args.protocol).bounds(args.group)
local first, taken, bytes = math.max(args.from, oldest), 0, 0
for _, fact in ipairs(call('LRANGE', facts, first - oldest, first - oldest + HISTORY_PAGE_MESSAGES - 1)) do
  if bytes >= HISTORY_PAGE_BYTES then break end
  taken, bytes = taken + 1, bytes + struct.unpack('<I4', fact, 9)
end
if taken == 0 then return { first, {}, {} } end
-- Counted from the end, the two lists agree.
local from, to = first - last - 1, first - last + taken - 2
return { first, call('LRANGE', ids, from, to), call('LRANGE', messages, from, to) }
