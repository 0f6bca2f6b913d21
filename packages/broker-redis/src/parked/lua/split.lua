-- Replaces a tail by shorter ones, so that some of its frames can be replayed or dropped alone.
-- It does nothing if another operator has changed the tail.
local records = require 'parked/records'

local tail = args.tail
if records.framesIn(tail.id) ~= tail.frames then return end
records.remove(args.protocol, args.connection, tail.id, tail.frames)
for _, piece in ipairs(args.pieces) do records.add(args.protocol, args.connection, piece) end
