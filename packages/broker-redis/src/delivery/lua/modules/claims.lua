-- A callback that is retried takes over the tokens that an earlier run of its event left behind.
local function mayClaim(client, token, event, run)
  if (call('GET', prefix .. 'ask:' .. token) or client) == client then return true end
  local holder = call('HMGET', prefix .. 'asker:' .. token, 'event', 'run')
  return holder[1] == event and holder[2] ~= run
end

-- Has the answers to tokens sent to a client. A claim takes all its tokens or none, and may be made twice.
-- Returns the positions of those refused.
return function(client, claims)
  local refused = {}
  for position, claim in ipairs(claims) do
    local isFree = true
    for _, token in ipairs(claim.tokens) do isFree = isFree and mayClaim(client, token, claim.event, claim.run) end
    if not isFree then refused[#refused + 1] = position - 1 end
    for _, token in ipairs(isFree and claim.tokens or {}) do
      call('SET', prefix .. 'ask:' .. token, client, 'PX', claim.ms)
      if claim.event ~= '' then
        call('HSET', prefix .. 'asker:' .. token, 'event', claim.event, 'run', claim.run)
        call('PEXPIRE', prefix .. 'asker:' .. token, claim.ms)
      end
    end
  end
  return refused
end
