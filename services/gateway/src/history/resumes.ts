import type { HistoryPort } from "@halfsync/broker";
import type { ResumePoint } from "@halfsync/wire";
import type { Connection } from "../connection/connection.ts";
import { CatchUp } from "./catch-up.ts";
import { HeldBytes } from "./held-bytes.ts";
import { Locator } from "./locator.ts";
import { Pages } from "./pages.ts";

/** A replay keeps this much unsent at most, and only the smaller amount once half of the gateway's output is in use. */
const UNSENT_BYTES = { usual: 2 ** 17, scarce: 2 ** 12 };
/** So that other clients are served while thousands resume. */
const CONNECTIONS_PER_TURN = 64;

/** The joins that resume from a history. It writes each replay as fast as its client reads, and no faster. */
export class Resumes {
  readonly locator: Locator;
  readonly #pages: Pages;
  readonly #held: HeldBytes;
  readonly #isOutputScarce: () => boolean;
  readonly #onReady: () => void;
  readonly #catchUps = new Map<Connection, CatchUp>();
  readonly #ready = new Set<Connection>();

  /** `onReady` asks for a call of `flush`. */
  constructor(port: HistoryPort, outputLimit: { readonly used: number }, outputBytes: number, onReady: () => void) {
    this.locator = new Locator(port);
    this.#pages = new Pages(port);
    this.#held = new HeldBytes(outputBytes / 2);
    this.#isOutputScarce = () => outputLimit.used > outputBytes / 2;
    this.#onReady = onReady;
  }

  /** From now on, all that the connection is sent waits behind what it has missed. */
  begin(connection: Connection, group: string, from: ResumePoint): void {
    if (!connection.isWanted) return;
    const catchUp =
      this.#catchUps.get(connection) ??
      new CatchUp(connection.id, connection.served.name, this.#pages, this.#held, () => this.onDrained(connection));
    this.#catchUps.set(connection, catchUp);
    connection.hold = catchUp;
    this.locator.locate(connection.served.name, group, from, catchUp.addReplay(group, from.after === undefined));
  }

  endGap(connection: Connection): void {
    this.#catchUps.get(connection)?.endGap();
  }

  onDrained(connection: Connection): void {
    if (this.#catchUps.size === 0 || !this.#catchUps.has(connection)) return;
    this.#ready.add(connection);
    this.#onReady();
  }

  /** Called in each turn, before the sockets are written. Returns whether it needs another. */
  flush(): boolean {
    if (this.#ready.size === 0) return false;
    for (const connection of this.#ready.values().take(CONNECTIONS_PER_TURN).toArray()) this.#write(connection);
    return this.#ready.size > 0;
  }

  /** Called many times a second. */
  sweep(): void {
    this.locator.sweep();
    for (const [connection, { foreignBytes }] of this.#catchUps) {
      if (this.#held.isTooMuch(foreignBytes, this.#catchUps.size)) connection.abort("slow");
    }
  }

  #write(connection: Connection): void {
    const catchUp = this.#catchUps.get(connection) as CatchUp;
    this.#ready.delete(connection);
    if (!connection.isWritable) return this.#forget(connection);
    // A link that holds anything says when it has drained.
    const room = UNSENT_BYTES[this.#isOutputScarce() ? "scarce" : "usual"] - connection.link.unsent;
    if (room <= 0) return;
    const released = catchUp.take(room);
    connection.release(released);
    if (catchUp.isDone) {
      this.#forget(connection);
      connection.onDrain();
    } else if (released.hasMore) {
      this.onDrained(connection);
    }
  }

  #forget(connection: Connection): void {
    connection.hold = undefined;
    this.#catchUps.delete(connection);
    this.#ready.delete(connection);
    if (this.#catchUps.size === 0) this.#pages.clear();
  }
}
