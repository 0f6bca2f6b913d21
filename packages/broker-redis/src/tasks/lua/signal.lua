-- Passes a gateway's signals on to tasks.
local signalTask = require 'tasks/signal'

for _, signal in ipairs(args.signals) do signalTask(signal.queue, signal.id, signal.credit) end
