-- Stores a process's summary until it lapses, or with none removes it. Nearly always that takes a single command.
local members = require 'status/members'

local id = args.id
if not args.summary then
  call('DEL', members.keyOf(id))
  return call('SREM', members.set, id)
end

local isNew = not call('SET', members.keyOf(id), args.summary, 'PX', args.lifeMs, 'GET')
if isNew then
  -- Each newcomer removes those that have lapsed, so the set cannot grow with restarts.
  for _, other in ipairs(call('SMEMBERS', members.set)) do
    if call('EXISTS', members.keyOf(other)) == 0 then call('SREM', members.set, other) end
  end
end
if isNew or args.isSetDue then
  call('SADD', members.set, id)
  call('PEXPIRE', members.set, args.setLifeMs)
end
