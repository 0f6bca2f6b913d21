-- Reads one actor for an operator.
-- Returns the time; its record, members and mail as one turn's input; the size of its mailbox; the weight of its inbox.
local keys = require 'actors/keys'
local load = require 'actors/load'

local protocol, name, time = args.protocol, args.name, now()
local record = call('HGET', keys.actorsKey(protocol, 'records'), name) or ''
local members = call('HGET', keys.actorsKey(protocol, 'members'), name) or ''
return {
  time,
  struct.pack('<I4c0I4c0I4c0I4', #name, name, #record, record, #members, members, 0) .. load.mail(protocol, name, args.messages, time),
  call('HLEN', keys.actorsKey(protocol, 'mail:') .. name),
  tonumber(call('ZSCORE', keys.weights, 'inbox:' .. protocol .. '@' .. name) or 0),
}
