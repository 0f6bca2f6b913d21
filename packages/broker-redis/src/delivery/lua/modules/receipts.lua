-- A receipt is stored as its route, a newline, and its header with the reports so far, joined by commas.
-- The route is 'q' or '-', for whether it goes to the completion queue, then the client that waits for it, if any.
-- Each gateway that must report has it in its 'owed' hash. When several must, that holds '', and it is in 'merging'.
local reply = require 'delivery/reply'

local merging = prefix .. 'receipts:merging'
local completions = {}

local function settle(receipt)
  local newline = string.find(receipt, '\n', 1, true)
  local line = '[' .. string.sub(receipt, newline + 1) .. ']'
  if string.sub(receipt, 1, 1) == 'q' then completions[#completions + 1] = line end
  if newline > 2 then reply(string.sub(receipt, 2, newline - 1), 'receipt', line) end
end

local function expectReports(id, receipt, gateways)
  if #gateways == 0 then return settle(receipt) end
  if #gateways > 1 then
    call('HSET', merging, id, receipt, id .. '#', #gateways)
    receipt = ''
  end
  for _, gateway in ipairs(gateways) do call('HSET', gatewayKey(gateway, 'owed'), id, receipt) end
end

-- A second report from the same gateway finds nothing owed, and so does nothing.
local function takeReport(gateway, id, report)
  local owed = gatewayKey(gateway, 'owed')
  local receipt = call('HGET', owed, id)
  if not receipt then return end
  call('HDEL', owed, id)
  if report ~= '' then report = ',' .. report end
  if receipt ~= '' then return settle(receipt .. report) end

  receipt = call('HGET', merging, id) .. report
  if call('HINCRBY', merging, id .. '#', -1) > 0 then return call('HSET', merging, id, receipt) end
  call('HDEL', merging, id, id .. '#')
  settle(receipt)
end

-- All that one script settles becomes one job.
local function queueCompletions()
  if #completions == 0 then return end
  local addJob = require 'queue/add-job'
  addJob(COMPLETION_QUEUE, '', 'completions', table.concat(completions, '\n'))
end

return { expectReports = expectReports, takeReport = takeReport, queueCompletions = queueCompletions }
