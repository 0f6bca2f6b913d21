// Which test server a `connect(app)` reaches, since tests may run several at once.
import { AsyncLocalStorage } from "node:async_hooks";
import type { App } from "@halfsync/app";
import { type BrokerClient, findLocalClientWith, type WithClient } from "@halfsync/client";
import { HalfsyncError } from "@halfsync/errors";

/** A test server that has not been stopped. */
export interface RunningServer {
  /** The apps that it was started or deployed with, as the test gave them. */
  readonly apps: Set<unknown>;
  readonly withClient: WithClient;
}

export const runningServers = new Set<RunningServer>();
const current = new AsyncLocalStorage<BrokerClient>();

findLocalClientWith((app) => {
  const own = current.getStore();
  return own ? (call) => call(own) : serverFor(app)?.withClient;
});

/** Runs app code so that its `connect(app)` reaches this client's server. */
export function withLocalClient<T>(client: BrokerClient, run: () => T): T {
  return current.run(client, run);
}

/** A lone server is taken whatever its app, since a test may have started a copy with some fields replaced. */
function serverFor(app: App): RunningServer | undefined {
  const all = [...runningServers];
  const chosen = all.length > 1 ? all.filter(({ apps }) => apps.has(app)) : all;
  if (all.length === 0 || chosen.length === 1) return chosen[0];
  throw new HalfsyncError(
    "HS_BAD_ARGUMENT",
    `${all.length} test servers are running, and connect(app) cannot tell which one to reach. ` +
      "Stop each server when its test ends, or call server.to in place of the client's.",
  );
}
