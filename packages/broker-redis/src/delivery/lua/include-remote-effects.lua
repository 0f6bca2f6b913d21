--- @include delivery/streams
--- @include delivery/receipts
--- @include users/routes

-- Gives each gateway that is not in the set `homes` an entry of only the pieces that concern it.
local function deliverPieces(entry, pieces, homes)
  local byGateway, start = {}, ENTRY_HEAD_BYTES + 1
  for _, piece in ipairs(pieces) do
    for _, gateway in ipairs(piece.gateways) do
      if not homes[gateway] then
        local parts = byGateway[gateway] or { string.sub(entry, 1, ENTRY_HEAD_BYTES) }
        byGateway[gateway] = parts
        parts[#parts + 1] = string.sub(entry, start, piece[1])
      end
    end
    start = piece[1] + 1
  end
  for gateway, parts in pairs(byGateway) do deliver(gateway, table.concat(parts)) end
end

-- Reads remote effects from the arguments, hands them to every gateway concerned that is not in the set `homes`, and
-- adds to histories what those keep of them.
local function deliverRemoteEffects(homes)
  local audience, entry = arg(), arg()
  recordBinds()
  local routed = string.sub(audience, 1, 1) == '@' and resolve(string.sub(audience, 2)) or { gateways = liveGatewaysOf(audience) }
  if routed.pieces then
    deliverPieces(entry, routed.pieces, homes)
  else
    for _, gateway in ipairs(routed.gateways) do
      if not homes[gateway] then deliver(gateway, entry) end
    end
  end
  for _ = 1, count() do
    local id, receipt, reporters, number = arg(), arg(), arg(), count()
    local piece = routed.pieces and routed.pieces[number]
    expectReports(id, receipt, piece and piece.gateways or liveGatewaysOf(reporters))
  end
  for _ = 1, count() do
    --- @include history/history
    openHistory(arg()).append(arg(), count(), count(), count())
  end
  queueCompletions()
end
