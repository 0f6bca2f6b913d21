import { createHash } from "node:crypto";
import type { ParkedSummary } from "@halfsync/broker";
import { codeOf } from "./failure.ts";
import type { OpenJob } from "./job.ts";

const LONGEST_ERROR_TEXT = 4000;

type Facts = Omit<ParkedSummary, "size" | "parkedAt" | "error" | "sessionDigest">;

/** Adds an event to the job's next commit, as parked. */
export function park(job: OpenJob, facts: Facts, payload: Buffer, session: Buffer, cause: Error): void {
  const { parked, tally } = job.pending;
  let group = parked.at(-1);
  if (group?.session !== session || group.connection !== facts.connection) {
    const sessionDigest = createHash("sha256").update(session).digest("base64url");
    group = { connection: facts.connection, sessionDigest, session, events: [] };
    parked.push(group);
  }
  const error = {
    name: String(cause.name),
    code: codeOf(cause),
    message: String(cause.message).slice(0, LONGEST_ERROR_TEXT),
    stack: cause.stack?.slice(0, LONGEST_ERROR_TEXT),
  };
  const { sessionDigest } = group;
  const parkedAt = job.context.clock.now();
  const summary = JSON.stringify({
    ...facts,
    size: payload.length,
    parkedAt,
    error,
    sessionDigest,
  } satisfies ParkedSummary);
  group.events.push({ id: facts.id, summary, payload });
  job.pending.bytes += summary.length + payload.length;
  tally.parked++;
}
