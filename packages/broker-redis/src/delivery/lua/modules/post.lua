local claimTokens = require 'delivery/claims'
local deliverRemoteEffects = require 'delivery/remote-effects'

-- Applies a client's post, unless `refusalOf` gives an error for it. The numbers of a series only rise, so a post that is
-- sent again is ignored.
-- Returns the claims that are refused. If there are any, nothing is posted.
return function(series, post, refusalOf)
  local last = prefix .. 'client:' .. post.client .. ':' .. series
  if tonumber(post.number) <= tonumber(call('GET', last) or 0) then return {} end
  local refused = claimTokens(post.client, post.claims)
  if refused[1] then return refused end
  local refusal = refusalOf and refusalOf(post.remote)
  if refusal then return refusal end
  call('SET', last, post.number, 'PX', CLIENT_KEYS_MS)
  deliverRemoteEffects(post.remote, {})
  if post.actorOps ~= '' then require('actors/storage').apply(post.actorOps, #post.actorOps >= LARGE_ENTRY_BYTES) end
  return {}
end
