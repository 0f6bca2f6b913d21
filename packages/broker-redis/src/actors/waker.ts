import { isActorQueue, protocolOfQueue } from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";

/** Another process may have asked for an earlier time, so Redis is asked at least this often. */
const LONGEST_WAIT_MS = 250;

/** Wakes actors at the times that they asked for. It costs the same however many wait, and nothing in an app with none. */
export class ActorWaker {
  readonly #control: RedisConnection;
  readonly #isIdle: () => boolean;
  readonly #protocols = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Infinity;

  /** A process that `isIdle` is a follower, and leaves this to the one that polls. */
  constructor(control: RedisConnection, isIdle: () => boolean) {
    this.#control = control;
    this.#isIdle = isIdle;
  }

  notePoll(queues: string[]): void {
    for (const queue of queues) if (isActorQueue(queue)) this.#protocols.add(protocolOfQueue(queue) as string);
    if (this.#dueAt === Infinity && this.#protocols.size > 0) this.expect(0);
  }

  /** Some actor is due after this long. */
  expect(ms: number): void {
    const dueAt = performance.now() + ms;
    if (dueAt >= this.#dueAt || ms > LONGEST_WAIT_MS) return;
    clearTimeout(this.#timer);
    this.#dueAt = dueAt;
    this.#timer = setTimeout(() => void this.#wake(), ms).unref();
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  async #wake(): Promise<void> {
    const control = this.#control;
    // Until the answer, a poll starts no second call, and a commit may still ask for an early one.
    this.#dueAt = Number.MAX_VALUE;
    const args = { protocols: [...this.#protocols] };
    const waitMs = (await control.tryOnce(() => control.script<number>("actors/wake", args))) ?? -1;
    if (this.#dueAt === Number.MAX_VALUE) this.#dueAt = Infinity;
    if (control.isClosed) return;
    if (waitMs >= 0) this.expect(waitMs);
    if (!this.#isIdle()) this.expect(LONGEST_WAIT_MS);
  }
}
