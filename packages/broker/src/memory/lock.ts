import { once } from "node:events";
import type { Lease, Lock } from "../broker.ts";

/** A lock among the parts of one process, which cannot die apart, so a lease needs no end. */
export class MemoryLock implements Lock {
  readonly #name: string;
  readonly #releases = new EventTarget();
  #fence = 0;
  #holder: Lease | undefined;

  constructor(name: string) {
    this.#name = name;
  }

  get isHeld(): boolean {
    return this.#holder !== undefined;
  }

  get turns(): number {
    return this.#fence;
  }

  async acquire(signal: AbortSignal): Promise<Lease | undefined> {
    while (this.#holder && !signal.aborted) await once(this.#releases, "release", { signal }).catch(() => {});
    if (signal.aborted) return undefined;
    const isHeld = (): boolean => this.#holder === lease;
    const lease: Lease = {
      lock: this.#name,
      token: String(++this.#fence),
      get isHeld() {
        return isHeld();
      },
      keep: async () => isHeld(),
      release: async () => {
        if (!isHeld()) return;
        this.#holder = undefined;
        this.#releases.dispatchEvent(new Event("release"));
      },
    };
    this.#holder = lease;
    return lease;
  }
}
