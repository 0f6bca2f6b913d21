import { AsyncLocalStorage } from "node:async_hooks";

/** The connection whose callback is running. It lets `ask` refuse a request that could never be answered. */
export const currentConnection = new AsyncLocalStorage<{
  readonly id: string;
  readonly protocolName: string;
  readonly user: string | undefined;
  /** A timer that a callback started still sees this store, long after the connection has stopped waiting for it. */
  readonly isFinished: boolean;
}>();
