import { setTimeout as sleep } from "node:timers/promises";

/** What a condition gives once it holds. */
export type Truthy<T> = Exclude<T, false | 0 | "" | null | undefined>;

/** Waits until the condition gives something truthy, and returns that. `what` may be a function, to show late facts. */
export async function until<T>(
  what: string | (() => string),
  condition: () => T | Promise<T>,
  timeoutMs = 30_000,
): Promise<Truthy<T>> {
  const startedAt = performance.now();
  const deadline = startedAt + timeoutMs;
  for (;;) {
    const checkedAt = performance.now();
    const result = await condition();
    if (result) return result as Truthy<T>;
    if (performance.now() > deadline)
      throw new Error(`Gave up waiting for ${typeof what === "function" ? what() : what}`);
    // A check may scrape processes or run a command. Repeated with no pause, it would take a core from what it waits for.
    const now = performance.now();
    await sleep(Math.max(10, Math.min((now - startedAt) / 20, 50), Math.min(4 * (now - checkedAt), 400)));
  }
}
