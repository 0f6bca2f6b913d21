-- Reads what Redis holds, by share and protocol.
local usageReport = require 'usage/report'

return usageReport()
