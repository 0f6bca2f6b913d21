-- Frees a lock, and wakes the waiter that has slept longest.
return function(name)
  call('DEL', lockKey(name))
  call('RPUSH', lockKey(name) .. ':wake', '1')
end
