import type { App } from "@halfsync/app";
import type { WithClient } from "./client.ts";

type Finder = (app: App) => WithClient | undefined;

let find: Finder | undefined;

/** Tells `connect(app)` how to find a deployment in this process, whose queues are in memory. */
export function findLocalClientWith(finder: Finder): void {
  find = finder;
}

/** Undefined unless the caller is app code under `halfsync start` with no Redis, or a test server is running. */
export function localClient(app: App): WithClient | undefined {
  return find?.(app);
}
