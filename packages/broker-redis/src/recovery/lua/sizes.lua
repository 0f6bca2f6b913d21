-- Measures what is stored for a lost gateway's connections, so that the reaper reads a bounded amount at a time.
-- Returns the size of each one's record and leftover together.
local gateway, sizes = args.gateway, {}
for at, connection in ipairs(args.connections) do
  sizes[at] = call('HSTRLEN', gatewayKey(gateway, 'sessions'), connection)
    + call('HSTRLEN', gatewayKey(gateway, 'leftovers'), connection)
end
return sizes
