-- Takes a gateway's reports on keyed messages, and queues the completions of those that wait for no other.
local receipts = require 'delivery/receipts'

local reports = args.reports
for at = 1, #reports, 2 do receipts.takeReport(args.gateway, reports[at], reports[at + 1]) end
receipts.queueCompletions()
