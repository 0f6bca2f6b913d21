import type { Size } from "@halfsync/broker";
import { QUIET_REPLY_BYTES } from "@halfsync/wire/limits";
import type { Connection } from "../connection/connection.ts";

/** Service is counted in units: a callback of a quarter of a millisecond or less, or this many bytes in or out. */
const UNIT_MS = 0.25;
const UNIT_BYTES = 2 ** 11;
/** A connection is quiet while its recent service and all that it has waiting stay within this. */
const ALLOWANCE = 32;
const FORGOTTEN_PER_MS = 0.2;
const MOST_REMEMBERED = 400;
/** A request and its reply up to these sizes are always quiet, however often they come. */
const SMALL = { events: 2, bytes: 2 ** 14, replyBytes: QUIET_REPLY_BYTES };
/** Nobody waits for a close, so closes that bring this much state are a backlog. */
const LARGE_CLOSE_BYTES = 2 ** 12;

/** Tells quiet connections from backlogs by the service that they have had lately and now ask for, as fq_codel does. */
export class RecentService {
  /** When each connection's service will have been forgotten. Small requests are not counted, so most have no entry. */
  readonly #forgottenAt = new WeakMap<Connection, number>();

  /** The line that the connection's next run belongs in. */
  sizeOf(connection: Connection, msPerCallback: number, now: number): Size {
    if (connection.link.isInCrowd) return connection.phase === "closing" ? "closing" : "large";
    if (connection.phase === "closing") return connection.session.size < LARGE_CLOSE_BYTES ? "small" : "closing";
    return this.#isQuiet(connection, msPerCallback, now) ? "small" : "large";
  }

  #isQuiet(connection: Connection, msPerCallback: number, now: number): boolean {
    const { inbox, run, session } = connection;
    const bytes = inbox.size + session.size;
    if (inbox.count <= SMALL.events && bytes <= SMALL.bytes && run.replyBytes <= SMALL.replyBytes) return true;

    const callbacks = connection.isBulk ? 1 : inbox.count;
    const asked = callbacks * Math.max(1, msPerCallback / UNIT_MS) + (bytes + run.replyBytes) / UNIT_BYTES;
    if (asked > ALLOWANCE) return false;
    const total = asked + Math.max(0, (this.#forgottenAt.get(connection) ?? 0) - now) * FORGOTTEN_PER_MS;
    this.#forgottenAt.set(connection, now + Math.min(total, MOST_REMEMBERED) / FORGOTTEN_PER_MS);
    return total <= ALLOWANCE;
  }
}
