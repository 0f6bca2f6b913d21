import { Mutex } from "@halfsync/host/mutex";
import type { RedisConnection } from "../connection/connection.ts";
import { StreamReader } from "../delivery/stream-reader.ts";
import type { LeasedJobs } from "../queue/leased-jobs.ts";

/** Each task commits by itself. With no more than this many on their way, other commits do not wait long behind them. */
const COMMITS_AT_ONCE = 16;

/** The tasks that this process runs: it hears their signals, and paces their commits. */
export class RunningTasks {
  readonly #connect: () => RedisConnection;
  readonly #leased: LeasedJobs;
  readonly #holders = new Set<string>();
  readonly #lines = Array.from({ length: COMMITS_AT_ONCE }, () => new Mutex());
  #commits = 0;

  constructor(connect: () => RedisConnection, leased: LeasedJobs) {
    this.#connect = connect;
    this.#leased = leased;
  }

  /** Passes on the signals for the lease with this token. One that is missed only leaves the news to the next renewal. */
  follow(token: string): void {
    const [holder = ""] = token.split(":");
    if (!this.#holders.has(holder)) this.#listen(holder);
  }

  async inTurn<T>(commit: () => Promise<T>): Promise<T> {
    const unlock = await (this.#lines[this.#commits++ % COMMITS_AT_ONCE] as Mutex).lock();
    return commit().finally(unlock);
  }

  /** Signals wait in a stream, so a process that never runs a task never reads one. */
  #listen(holder: string): void {
    this.#holders.add(holder);
    const connection = this.#connect();
    const stream = new StreamReader(connection, connection.key("client", holder));
    connection.client.once("ready", () => stream.follow((_kind, signal) => this.#onSignal(signal.toString())));
  }

  #onSignal(signal: string): void {
    const [credit, token = ""] = signal.split(" ");
    this.#leased.tell(token, credit === "0" ? -1 : Number(credit));
  }
}
