import type { Log } from "@halfsync/host";
import type { Clock } from "@halfsync/host/clock";
import type { Backlog } from "./backlog.ts";
import type { Budget } from "./budget.ts";
import type { Connection } from "./connection.ts";

/** What a connection needs of its gateway. */
export interface Context {
  readonly id: string;
  readonly clock: Clock;
  readonly log: Log;
  readonly budget: Budget;
  readonly backlog: Backlog;
  /** The connection has a run to send. */
  queue(connection: Connection): void;
  /** The connection has something to write at the end of this turn. */
  touch(connection: Connection): void;
  /** The connection's socket is closed, and its close is committed. */
  forget(connection: Connection): void;
}
