-- Stores what follows each connection: its record, a patch of that record's session, or '' once it has had its close.
return function(gateway, records)
  local sessions, patches = gatewayKey(gateway, 'sessions'), gatewayKey(gateway, 'patches')
  local hasPatches = call('EXISTS', patches) == 1
  local hasClosed = false
  for at = 1, #records, 2 do
    local connection, record = records[at], records[at + 1]
    if string.byte(record) == PATCH_MARK then
      call('HSET', patches, connection, record)
    else
      if hasPatches then call('HDEL', patches, connection) end
      if record == '' then call('HDEL', sessions, connection) else call('HSET', sessions, connection, record) end
      hasClosed = hasClosed or record == ''
    end
  end
  -- Whatever made the count drift, a gateway with no sessions holds no state.
  if hasClosed and call('EXISTS', sessions) == 0 then call('DEL', gatewayKey(gateway, 'usage')) end
end
