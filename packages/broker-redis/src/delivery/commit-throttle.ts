import { sleep } from "@halfsync/host/clock";
import { Mutex } from "@halfsync/host/mutex";
import type { RedisConnection } from "../connection/connection.ts";
import { memoryCheck } from "../usage/memory.ts";

const CHECK_MS = 5;
const WAIT = "wait:";

/** What `obstacleTo` in Lua needs to know of a commit. */
export interface Delivery {
  audience: string;
  isLarge: boolean;
  bytes: number;
  /** It is checked against Redis's memory, which costs a round trip. */
  isChecked: boolean;
}

/**
 * Holds back the commits that Redis has no room for. Those with the same obstacle wait in one line, of which only the
 * first asks Redis. No other commit waits for them, so a gateway that is behind holds up nobody else.
 */
export class CommitThrottle {
  readonly #control: RedisConnection;
  readonly #lines = new Map<string, { mutex: Mutex; length: number }>();

  constructor(control: RedisConnection) {
    this.#control = control;
  }

  /** Calls `commit` until it no longer has to wait, and returns its outcome. */
  async send(delivery: Delivery, commit: () => Promise<Buffer | undefined>): Promise<string> {
    const lineFor = (obstacle: string) => `${obstacle} ${delivery.isLarge}`;
    const [home = ""] = delivery.audience.split(",", 1);
    // A large commit is not sent just to be refused.
    const isInLine = delivery.isLarge && this.#lines.has(lineFor(home));
    let outcome = isInLine ? WAIT + home : String(await commit());
    while (outcome.startsWith(WAIT)) {
      outcome = await this.#inLine(lineFor(outcome.slice(WAIT.length)), async () => {
        const obstacle = await this.#waitFor(delivery, outcome);
        return obstacle ?? String(await commit());
      });
    }
    return outcome;
  }

  /** Sends the largest commits one at a time. Each takes several times its size in Redis, and small ones wait behind it. */
  alone<T>(commit: () => Promise<T>): Promise<T> {
    return this.#inLine("", commit);
  }

  async #inLine<T>(name: string, turn: () => Promise<T>): Promise<T> {
    const line = this.#lines.get(name) ?? { mutex: new Mutex(), length: 0 };
    this.#lines.set(name, line);
    line.length++;
    const unlock = await line.mutex.lock();
    try {
      return await turn();
    } finally {
      unlock();
      if (--line.length === 0) this.#lines.delete(name);
    }
  }

  /** Waits until this obstacle is gone. Returns the next, if there is one, since that has a line of its own. */
  async #waitFor({ audience, isLarge, bytes, isChecked }: Delivery, obstacle: string): Promise<string | undefined> {
    const control = this.#control;
    const ask = async () => {
      const memory = isChecked ? await memoryCheck(control, bytes) : undefined;
      return control.script<Buffer | null>("delivery/obstacle", { audience, isLarge, memory });
    };
    for (; ; await sleep(CHECK_MS)) {
      const found = (await control.retry(ask))?.toString();
      if (found !== obstacle) return found;
    }
  }
}
