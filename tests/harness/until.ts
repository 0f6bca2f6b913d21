import { setTimeout as sleep } from "node:timers/promises";

/** Waits until the condition gives something truthy, and returns that. `what` may be a function, to show late facts. */
export async function until(what, condition, timeoutMs = 30_000) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const result = await condition();
    if (result) return result;
    if (performance.now() > deadline)
      throw new Error(`Gave up waiting for ${typeof what === "function" ? what() : what}`);
    await sleep(10);
  }
}
