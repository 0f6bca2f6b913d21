import type { Addressing, SendOptions } from "./addressing.ts";
import type { Logger } from "./monitoring.ts";

/** How a task ended. A close cancels it. It has `"failed"` once it is parked, or if Redis has lost it. */
export type TaskOutcome = "done" | "cancelled" | "failed";

/**
 * Long work for one connection, as one attempt sees it. It runs beside that connection's callbacks, and its messages
 * leave as they are made. After a throw, a death or a deploy it starts again from the top, with its last committed state.
 * Each call on what `to` returns commits and resolves as `send` does.
 */
export interface Task<State = Record<string, unknown>, Out = unknown> extends Addressing<Out, unknown, Promise<void>> {
  /** The same on every attempt: the key that makes a write idempotent. */
  readonly id: string;
  /** The id of its connection. */
  readonly connection: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** Says how far it has come, and starts as `{}`. Update it before each `send`. */
  state: Partial<State>;
  /** Aborts on a cancel or a close, and when this attempt is given up. */
  readonly signal: AbortSignal;
  /** As `frame.log`. */
  readonly log: Logger;
  /**
   * Commits a message together with the state as it is now. It resolves once that is done and the client is ready for
   * more, and rejects once the signal has aborted.
   */
  send(message: Out, options?: Pick<SendOptions, "id">): Promise<void>;
  /** As `send`, for bytes that go past the codec. */
  write(bytes: Uint8Array): Promise<void>;
}

/** A method's type, so that the user may annotate either parameter. */
export type TaskFunction<Out, Input> = { run(task: Task<Record<string, unknown>, Out>, input: Input): unknown }["run"];
