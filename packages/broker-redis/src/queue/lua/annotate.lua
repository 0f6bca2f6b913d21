-- Stores a gateway's notes on runs, in those of their jobs that still exist.
for _, batch in ipairs(args.batches) do
  local job, notes = queueKey(batch.queue) .. batch.id, batch.notes
  if call('EXISTS', job) == 1 then
    for at = 1, #notes, 2 do call('HSET', job, 'note:' .. notes[at], notes[at + 1]) end
  end
end
