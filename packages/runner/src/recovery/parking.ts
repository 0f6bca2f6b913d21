import { createHash } from "node:crypto";
import { type ParkedEvents, type ParkedSummary, type Segment, tailRecord } from "@halfsync/wire";
import { PARKED_RECORD_BYTES } from "@halfsync/wire/limits";
import type { Wait } from "../attempts/event-handler.ts";
import { fullError } from "../shares/ledger.ts";
import { codeOf } from "./failure.ts";

const LONGEST_ERROR_TEXT = 4000;

/** The wait of an event that must be parked, while the parked store is full. */
export const FOR_PARKED_STORE: Wait = { reason: fullError("parked").message };

/** What a handler knows of the events that it parks, and of the first of them. */
export type ParkedFacts = Omit<ParkedSummary, "size" | "error" | "sessionDigest" | "count">;

/** The events that a run has parked since its last report. Each method returns how many bytes it adds to the broker. */
export class ParkedBuffer {
  bytes = 0;
  readonly #groups: ParkedEvents[] = [];
  #count = 0;

  add(facts: ParkedFacts, payload: Buffer, session: Buffer, cause: Error): number {
    return this.#add(facts, session, cause, (shared) => ({ summary: { ...shared, size: payload.length }, payload }));
  }

  /** Parks the first `count` of these frames as one record. */
  addTail(facts: ParkedFacts, segments: Segment[], count: number, session: Buffer, cause: Error): number {
    return this.#add(facts, session, cause, (shared) => tailRecord(shared, facts.number, segments, count));
  }

  addTo(draft: { parked: ParkedEvents[]; parkedBytes: number; counts: { parked: number } }): void {
    for (const group of this.#groups) draft.parked.push(group);
    draft.parkedBytes += this.bytes;
    draft.counts.parked += this.#count;
  }

  #add(
    facts: ParkedFacts,
    session: Buffer,
    cause: Error,
    record: (shared: Omit<ParkedSummary, "size">) => { summary: ParkedSummary; payload: Buffer },
  ): number {
    const before = this.bytes;
    let group = this.#groups.at(-1);
    if (group?.session !== session) {
      const sessionDigest = createHash("sha256").update(session).digest("base64url");
      group = { connection: facts.connection, sessionDigest, session, events: [] };
      this.#groups.push(group);
      this.bytes += session.length;
    }
    const error = {
      name: String(cause.name),
      code: codeOf(cause),
      message: String(cause.message).slice(0, LONGEST_ERROR_TEXT),
      stack: cause.stack?.slice(0, LONGEST_ERROR_TEXT),
    };
    const { summary, payload } = record({ ...facts, error, sessionDigest: group.sessionDigest });
    const [json, count] = [JSON.stringify(summary), summary.count ?? 1];
    group.events.push({ id: summary.id, summary: json, payload, count });
    this.bytes += PARKED_RECORD_BYTES + json.length + payload.length;
    this.#count += count;
    return this.bytes - before;
  }
}
