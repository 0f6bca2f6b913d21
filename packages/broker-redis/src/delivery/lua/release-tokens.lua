-- Frees a client's tokens, unless they have lapsed and passed to another.
for _, token in ipairs(args.tokens) do
  if call('GET', prefix .. 'ask:' .. token) == args.client then
    call('DEL', prefix .. 'ask:' .. token, prefix .. 'asker:' .. token)
  end
end
