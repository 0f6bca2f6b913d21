-- Checks a large write against maxmemory. A `check` has the size of the write, and what its sender read shortly before:
-- the memory used, its limit, and this count of the bytes admitted. All that was admitted since is taken to be still there.
local admitted = prefix .. 'admitted'

-- Whether Redis stays below a part of maxmemory if it holds so many copies of the write.
local function fits(check, copies, part)
  local since = math.max(0, (call('GET', admitted) or 0) - check.admitted)
  return check.used + since + copies * check.bytes < check.limit * part
end

local function admit(check, copies)
  call('INCRBY', admitted, digits(copies * check.bytes))
end

return { fits = fits, admit = admit }
