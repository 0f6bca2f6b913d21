import { HalfsyncError, toError } from "@halfsync/errors";
import { sleep } from "@halfsync/host/clock";
import type { Link } from "./link.ts";
import type { Vetting } from "./vetting.ts";

/** Long enough for Redis to restart, and short enough for a person or a web request to wait. */
const PATIENCE_MS = 4000;
const LOOK_MS = 5;
const RETRY_MS = 100;

/** A role waits for Redis for ever. A client or a command has a caller to tell, and gives up. */
export class Patience {
  readonly #link: Link;
  readonly #vetting: Vetting;
  #refusal: Error | undefined;
  #lastError = "it does not answer";

  constructor(link: Link, vetting: Vetting) {
    this.#link = link;
    this.#vetting = vetting;
    vetting.refusal.catch((error: Error) => {
      this.#refusal = error;
    });
    link.redis.on("error", (error: NodeJS.ErrnoException) => {
      this.#lastError = error.message || (error.code ?? error.name);
    });
  }

  /** Repeats an action, which must be safe to repeat, until it succeeds or a few seconds have passed. */
  async insist<T>(action: () => Promise<T>): Promise<T> {
    const deadline = performance.now() + PATIENCE_MS;
    let failure: string | undefined;
    // The last try comes after the deadline, so that a loop which was blocked until then does not give up unheard.
    for (let isLate = false; !isLate && !this.#link.isClosed; ) {
      if (this.#refusal) throw this.#refusal;
      const isUsable = this.#vetting.hasPassed && this.#link.isConnected;
      isLate = performance.now() > deadline;
      try {
        if (isUsable) return await action();
      } catch (thrown) {
        if (thrown instanceof HalfsyncError) throw thrown;
        // Only the message is kept: ioredis attaches the command's arguments, payloads and all, to its errors.
        failure = this.#link.isConnected ? toError(thrown).message : undefined;
      }
      await sleep(isUsable ? RETRY_MS : LOOK_MS);
    }
    const message = failure?.startsWith("OOM")
      ? "Redis is full. Start workers, drop parked frames or raise maxmemory."
      : `Cannot reach Redis: ${(failure ?? this.#lastError).replace(/\.$/, "")}. Check REDIS_URL, and that Redis runs.`;
    throw new HalfsyncError("HS_REDIS_UNAVAILABLE", message);
  }
}
