import type { Frame, Logger } from "@halfsync/app";
import { HalfsyncError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import type { Attachment, Trace } from "@halfsync/wire";
import type { AttemptSpan } from "../monitoring/attempt-span.ts";
import { eventLog } from "../monitoring/event-log.ts";
import { type LoggedOwner, ownerFields } from "../monitoring/owner-fields.ts";

/** A task to start, with its serialized input; or with none, to cancel. */
export interface TaskRequest {
  name: string;
  input: Buffer | undefined;
  trace: Trace;
}

/** One try at one callback. Once it is sealed, nothing that the callback still does has any effect. */
export class Attempt {
  /** Counts from 1. It is 0 for an event that is parked without being tried. */
  readonly number: number;
  isSealed = false;
  /** The mode that the callback has asked for. */
  nextMode: string | undefined;
  /** The actor that it has asked for. */
  attachment: Attachment | undefined;
  tasks: TaskRequest[] | undefined;
  /** Present if the app has set up OpenTelemetry. */
  span: AttemptSpan | undefined;
  #controller: AbortController | undefined;

  constructor(number: number) {
    this.number = number;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  abandon(reason: Error): void {
    this.isSealed = true;
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
  }

  assertOpen(): void {
    if (!this.isSealed) return;
    throw new HalfsyncError(
      "HS_CALLBACK_ENDED",
      "This callback has returned or timed out, so it can no longer send or reach state. " +
        "Await the work inside the callback, or use conn.setTimer or connect(app).",
    );
  }
}

/** Whose event a frame is. */
export interface EventOwner extends LoggedOwner {
  readonly id: string;
  readonly isReplay: boolean;
  readonly log: Log;
}

/** Most callbacks want none of the id, the signal and the log, so those are made on demand. */
export class EventFrame implements Frame {
  readonly attempt: number;
  readonly receivedAt: number;
  readonly replayed: boolean;
  readonly #owner: EventOwner;
  readonly #event: number | string;
  readonly #attempt: Attempt;

  /** The id is the owner's, then the event's number or name. */
  constructor(owner: EventOwner, event: number | string, receivedAt: number, attempt: Attempt) {
    this.attempt = attempt.number;
    this.receivedAt = receivedAt;
    this.replayed = owner.isReplay;
    this.#owner = owner;
    this.#event = event;
    this.#attempt = attempt;
  }

  get id(): string {
    return `${this.#owner.id}.${this.#event}`;
  }

  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  get log(): Logger {
    return eventLog(this.#owner.log, { ...ownerFields(this.#owner), frame: this.id, attempt: this.attempt });
  }

  toJSON(): object {
    return { ...this, id: this.id };
  }
}
