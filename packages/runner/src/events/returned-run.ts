import type { Attempts } from "@halfsync/app";
import { connectionId, type MessagesBuilder, NO_BYTES, type RunReport } from "@halfsync/wire";
import type { EventHandler } from "../attempts/event-handler.ts";
import type { OpenBatch } from "./open-batch.ts";

/**
 * A run whose session is a patch of a base that Redis has lost, as in a failover. It calls nothing, and goes back to its
 * gateway, which has the whole session and still has the events.
 */
export class ReturnedRun implements EventHandler {
  readonly id: string;
  readonly protocolName: string;
  readonly policy: Attempts;
  readonly reached: number;
  readonly sessionBytes: Buffer;
  readonly callbackName = "";
  readonly user = undefined;
  readonly isInOnError = false;
  readonly isBulk = false;
  readonly isTraced = false;
  readonly trace = "";
  readonly unreportedBytes = 0;
  readonly resplit = [];
  isFinished = false;
  readonly frame = neverCalled;
  readonly invoke = neverCalled;
  readonly prepare = neverCalled;
  readonly apply = neverCalled;
  readonly undo = neverCalled;
  readonly giveUp = neverCalled;
  readonly #connection: number;

  constructor({ header, protocol }: OpenBatch, connection: number, reached: number, patch: Buffer) {
    this.id = connectionId(header.gateway, connection);
    this.protocolName = header.protocol;
    this.policy = protocol;
    this.reached = reached;
    this.sessionBytes = patch;
    this.#connection = connection;
  }

  skip(): "skipped" {
    this.isFinished = true;
    return "skipped";
  }

  report(): RunReport<MessagesBuilder> {
    const { reached, isFinished } = this;
    return { connection: this.#connection, reached, isFinished, session: NO_BYTES, effects: [{ op: "resendSession" }] };
  }
}

function neverCalled(): never {
  throw new Error("A returned run has no event to attempt.");
}
