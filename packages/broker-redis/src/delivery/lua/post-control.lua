-- Hands on a client's inquiries, and its requests that free memory, once. It runs in a full Redis too, which is when
-- operators need it most.
local post = require 'delivery/post'

return post('control', args)
