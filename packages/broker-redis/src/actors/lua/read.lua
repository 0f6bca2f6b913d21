-- Reads one actor for an operator.
-- Returns the time; its record, members and mail as one turn's input; the size of its mailbox; the weight of its inbox.
local actorsKey = require('actors/keys').actorsKey
local load = require 'actors/load'
local usage = require 'usage/counts'

local protocol, name, time = args.protocol, args.name, now()
local record = call('HGET', actorsKey(protocol, 'records'), name) or ''
local members = call('HGET', actorsKey(protocol, 'members'), name) or ''
return {
  time,
  struct.pack('<I4c0I4c0I4c0I4', #name, name, #record, record, #members, members, 0) .. load.mail(protocol, name, args.messages, time),
  call('HLEN', actorsKey(protocol, 'mail:') .. name),
  tonumber(call('ZSCORE', usage.actorWeights, 'inbox:' .. protocol .. '@' .. name) or 0),
}
