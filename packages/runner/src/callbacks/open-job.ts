import { protocolOf } from "@halfsync/app";
import { asBuffer, COMPLETION_QUEUE, decodeBatch, type JobData } from "@halfsync/broker";
import { CompletionRun } from "./completion-run.ts";
import { ConnectionRun } from "./connection-run.ts";
import type { Context } from "./context.ts";
import { OpenJob } from "./job.ts";

/** Unpacks a job into its runs: one for each connection of a batch, or one for each completion. */
export function openJob(context: Context, id: number, data: JobData): OpenJob {
  const payload = asBuffer(data.payload);
  if (data.queue === COMPLETION_QUEUE) {
    const lines = payload.toString().split("\n");
    const job = new OpenJob(context, id, data, { gateway: "", number: 0, protocol: "" }, lines.length);
    for (const [index, line] of lines.entries())
      if (!job.isFinished(index)) job.add(new CompletionRun(job, index, line));
    return job;
  }

  const { runs, ...header } = decodeBatch(payload);
  const protocol = protocolOf(context.app, header.protocol);
  const job = new OpenJob(context, id, data, header, runs.length);
  const now = context.clock.now();
  for (const [index, run] of runs.entries()) {
    if (job.isFinished(index)) continue;
    job.add(new ConnectionRun(job, index, protocol, run));
    if (!data.isReplay) context.queueWait.observe(now - (run.segments[0]?.at ?? now));
  }
  return job;
}
