--[[
  Stores a process's summary until it lapses, or removes it. Nearly always that takes a single command.

  Arguments: the member's id; its summary in JSON, or '' to withdraw; its life in ms; the roll's life in ms, and '1'
  if that is due to be renewed.
]]
--- @include members

local id, summary, lifeMs, rollMs, isRollDue = arg(), arg(), arg(), arg(), arg() == '1'

if summary == '' then
  call('DEL', memberKey(id))
  return call('SREM', roll, id)
end

local isNew = not call('SET', memberKey(id), summary, 'PX', lifeMs, 'GET')
if isNew then
  -- Each newcomer strikes off those that have lapsed, so the roll cannot grow with restarts.
  for _, other in ipairs(call('SMEMBERS', roll)) do
    if call('EXISTS', memberKey(other)) == 0 then call('SREM', roll, other) end
  end
end
if isNew or isRollDue then
  call('SADD', roll, id)
  call('PEXPIRE', roll, rollMs)
end
