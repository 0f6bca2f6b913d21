-- Adds to the stream of a client outside, or of a process that runs tasks.
return function(client, kind, value)
  local inbox = prefix .. 'client:' .. client
  call('XADD', inbox, '*', kind, value)
  call('PEXPIRE', inbox, CLIENT_KEYS_MS)
end
