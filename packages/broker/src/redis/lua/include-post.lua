--- @include mail

-- Reads a client, a series, a number and mail from the arguments. Numbers only rise, so a post that is sent again is
-- ignored. The last number is remembered for far longer than a client keeps trying.
local function post()
  local last, number = prefix .. 'client:' .. arg() .. ':' .. arg(), count()
  if number <= tonumber(call('GET', last) or 0) then return end
  call('SET', last, number, 'PX', 60000)
  postMail('')
end
