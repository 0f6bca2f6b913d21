import type { Frame } from "@halfsync/app";
import { HalfsyncError } from "@halfsync/errors";
import type { Clock } from "@halfsync/host/clock";
import { FIRST_WINDOW, TRANSPORTS } from "@halfsync/wire";
import { INBOX_BYTES } from "@halfsync/wire/limits";
import { Attempt } from "../attempts/attempt.ts";
import type { CommitDraft, Wait } from "../attempts/event-handler.ts";
import { codeOf } from "../recovery/failure.ts";
import { FOR_PARKED_STORE, ParkedBuffer, type ParkedFacts } from "../recovery/parking.ts";
import type { LedgerView } from "../shares/ledger.ts";
import type { OpenConnection } from "./open-connection.ts";

const BEHIND = new HalfsyncError("HS_BEHIND_FAILURE", "An earlier event of this connection failed.");
BEHIND.stack = undefined;

const isUndecodable = (error: Error) => codeOf(error) === "HS_BAD_FRAME";

/** What decides whether a connection's event can be parked. */
export interface Parker {
  readonly protocolName: string;
  readonly isReplay: boolean;
  readonly batch: { readonly ledger: LedgerView; readonly clock: Clock };
}

/** While the parked store is full an event waits, unless it is or follows undecodable input, which is refused. */
function placeFor({ protocolName, isReplay, batch }: Parker, mayRefuse: boolean, isBehindFailure: boolean) {
  // A replay only puts back what was taken out.
  if (isReplay || batch.ledger.fitsParked(protocolName, isBehindFailure && !mayRefuse, batch.clock.monotonic()))
    return "park";
  return mayRefuse ? "refuse" : "wait";
}

export function placeForFailed(connection: Parker, error: Error): "park" | "refuse" | "wait" {
  return placeFor(connection, isUndecodable(error), false);
}

/** Parks a connection's events that are given up, and closes it. */
export class ConnectionParking {
  readonly #connection: OpenConnection;
  readonly #parked = new ParkedBuffer();
  #refusedBytes = 0;
  /** Frames that failed, and are not kept. */
  #lostFrames = 0;
  #hasTail = false;

  constructor(connection: OpenConnection) {
    this.#connection = connection;
  }

  get bytes(): number {
    return this.#parked.bytes;
  }

  /** Gives up the current event, which no `onError` gets, and moves past it. */
  giveUp(attempt: Attempt, error: Error): Wait | undefined {
    const { canPause } = TRANSPORTS[this.#connection.session.fields.transport];
    return isUndecodable(error) && !canPause ? void this.#dropUndecodable() : this.parkAndClose(attempt, error);
  }

  /** Parks the current event, and moves past it. */
  parkAndClose(attempt: Attempt, error: Error): Wait | undefined {
    const place = placeForFailed(this.#connection, error);
    if (place === "wait") return FOR_PARKED_STORE;
    this.parkOrRefuse(place, attempt, error, this.#connection.session.encode());
    this.closeAsFailed(error);
    return void this.#connection.moveOn(1);
  }

  parkOrRefuse(place: "park" | "refuse", attempt: Attempt, error: Error, session: Buffer): void {
    if (place === "park") this.#park(this.#connection.frame(attempt), session, error);
    else this.#refuse(this.#connection.position.cursor.payload.length, 1);
  }

  /** Forgets the current frame, which has failed. */
  drop(): void {
    this.#connection.discarded++;
    this.#lostFrames++;
  }

  /** Parks or refuses what comes next behind a failure, and moves past it. */
  parkBehind(): Wait | undefined {
    const { session, position } = this.#connection;
    const place = placeFor(this.#connection, session.fields.isUndecodable === true, true);
    if (place === "wait") return FOR_PARKED_STORE;
    const frame = this.#connection.frame(new Attempt(0));
    const { cursor } = position;
    const { count, bytes } = cursor.framesAhead();
    if (place === "refuse") this.#refuse(bytes, count);
    else if (count <= 1) this.#park(frame, session.encode(), BEHIND);
    else this.#count(this.#parked.addTail(this.#factsOf(frame), cursor.rest, count, session.encode(), BEHIND));
    this.#hasTail = true;
    return void this.#connection.moveOn(Math.max(1, count));
  }

  /** Order cannot be kept past a frame that was not handled, so the connection ends. */
  closeAsFailed(error: Error): void {
    const { batch, session, effects, position, note, protocolName } = this.#connection;
    if (batch.replay) {
      batch.replay.hasFailed = true;
      return;
    }
    session.update({ phase: "failed", isUndecodable: isUndecodable(error) });
    effects.append({ op: "close", reason: "error" });
    if (isUndecodable(error)) return;
    // Until its gateway has said otherwise, a backlog may have a full inbox. So may one that has only begun to arrive.
    const mayHaveMore = position.cursor.framesAhead().count >= (batch.isBacklog ? 2 : FIRST_WINDOW);
    const bytes = note?.bytesBehind ?? (mayHaveMore ? INBOX_BYTES : 0);
    batch.ledger.expectTail(protocolName, bytes, batch.clock.monotonic());
  }

  addTo(draft: CommitDraft): void {
    this.#parked.addTo(draft);
    draft.mayOverdraw ||= this.#hasTail;
    draft.counts.refusedBytes += this.#refusedBytes;
    if (this.#lostFrames === 0) return;
    draft.counts.lost ??= [];
    draft.counts.lost.push([this.#connection.id, this.#lostFrames]);
  }

  #park(frame: Frame, session: Buffer, error: Error): void {
    this.#count(this.#parked.add(this.#factsOf(frame), this.#connection.position.cursor.payload, session, error));
  }

  #refuse(bytes: number, frames: number): void {
    const { batch, logFields } = this.#connection;
    const message = "refused undecodable input, since the parked store is full; replay or drop parked frames";
    batch.log.error({ ...logFields, bytes }, message);
    this.#refusedBytes += bytes;
    this.#lostFrames += frames;
  }

  /** A damaged datagram says nothing of the next. Anybody can send one in another's name, so it must not close or be kept. */
  #dropUndecodable(): void {
    const connection = this.#connection;
    connection.batch.log.warn({ ...connection.logFields, why: "the codec cannot decode it" }, "dropped a datagram");
    this.drop();
    connection.moveOn(1);
  }

  #count(bytes: number): void {
    this.#connection.batch.ledger.add("parked", this.#connection.protocolName, bytes);
  }

  #factsOf({ id, attempt: attempts, receivedAt }: Frame): ParkedFacts {
    const { id: connection, protocolName: protocol, session, actorName: actor, position, batch } = this.#connection;
    const who = { protocol, connection, actor, remoteAddress: session.peer.address, user: session.fields.user };
    return {
      id,
      kind: position.kind,
      ...who,
      number: position.reached,
      receivedAt,
      attempts,
      parkedAt: batch.clock.now(),
    };
  }
}
