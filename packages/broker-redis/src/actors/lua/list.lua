-- Lists a page of stored actors. Redis 7.0 has no HSCAN without values, so they are dropped here, and never sent.
-- Returns the next cursor, and the names.
local actorsKey = require('actors/keys').actorsKey

local page, names = call('HSCAN', actorsKey(args.protocol, 'records'), args.cursor, 'COUNT', args.about), {}
for at = 1, #page[2], 2 do names[#names + 1] = page[2][at] end
return { page[1], names }
