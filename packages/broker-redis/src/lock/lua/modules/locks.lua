local function keyOf(name)
  return prefix .. 'lock:' .. name
end

local function isHeld(name, token)
  return call('GET', keyOf(name)) == token
end

-- Frees a lock, and wakes the waiter that has slept longest.
local function release(name)
  call('DEL', keyOf(name))
  call('RPUSH', keyOf(name) .. ':wake', '1')
end

return { keyOf = keyOf, isHeld = isHeld, release = release }
