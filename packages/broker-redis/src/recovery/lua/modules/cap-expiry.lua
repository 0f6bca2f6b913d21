-- When Redis's clock has been set back, a lease has longer left than it was given. This starts such a lease afresh.
return function(key, leaseMs)
  if call('PTTL', key) > tonumber(leaseMs) then call('PEXPIRE', key, leaseMs) end
end
