local streams = require 'delivery/streams'

-- Gives each gateway that is not a home an entry of only the pieces that concern it.
local function deliverPieces(entry, pieces, isHome)
  local byGateway, start = {}, ENTRY_HEAD_BYTES + 1
  for _, piece in ipairs(pieces) do
    for _, gateway in ipairs(piece.gateways) do
      if not isHome[gateway] then
        local parts = byGateway[gateway] or { string.sub(entry, 1, ENTRY_HEAD_BYTES) }
        byGateway[gateway] = parts
        parts[#parts + 1] = string.sub(entry, start, piece[1])
      end
    end
    start = piece[1] + 1
  end
  for gateway, parts in pairs(byGateway) do streams.deliver(gateway, table.concat(parts)) end
end

-- Hands remote effects to every gateway concerned but the `homes`, and adds to histories what those keep of them.
return function(remote, homes)
  local audience, isHome = remote.audience, {}
  for _, home in ipairs(homes) do isHome[home.gateway] = true end
  if remote.binds[1] then require('users/routes').recordBinds(remote.binds) end

  local hasRoutes = string.sub(audience, 1, 1) == '@'
  local routed = hasRoutes and require('users/routes').resolve(string.sub(audience, 2)) or { gateways = streams.liveGatewaysOf(audience) }
  if routed.pieces then
    deliverPieces(remote.entry, routed.pieces, isHome)
  else
    for _, gateway in ipairs(routed.gateways) do
      if not isHome[gateway] then streams.deliver(gateway, remote.entry) end
    end
  end

  if remote.receipts[1] then
    local receipts = require 'delivery/receipts'
    for _, receipt in ipairs(remote.receipts) do
      local piece = routed.pieces and routed.pieces[receipt.piece]
      receipts.expectReports(receipt.id, receipt.stored, piece and piece.gateways or streams.liveGatewaysOf(receipt.audience))
    end
    receipts.queueCompletions()
  end

  for _, append in ipairs(remote.appends) do
    local openHistory = require 'history/history'
    openHistory(append.protocol).append(append)
  end
end
