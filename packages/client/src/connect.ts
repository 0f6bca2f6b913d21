import type { App, Protocols } from "@halfsync/app";
import type { Broker } from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import { BrokerClient } from "./broker-client.ts";
import { clientCalls } from "./client.ts";
import { localClient } from "./local-client.ts";
import type { Client, ConnectOptions } from "./types.ts";

/** After this long with no call, the client disconnects until the next, and so lets a script end. */
const IDLE_MS = 1000;

/**
 * Makes a client, with which any process can send to an app's connections, close them, list them and ask them.
 * It connects at its first call. In a callback, it reaches the deployment that runs that callback, even one with no Redis.
 * In a test, it reaches the test server that is running.
 *
 * @example
 * const client = connect(app);
 * await client.to({ user: "ada" }).send("Your order has shipped");
 */
export function connect<P extends Protocols>(app: App<P>, options: ConnectOptions = {}): Client<P> {
  if (!app?.protocols) {
    throw new HalfsyncError("HS_BAD_APP", "connect takes the app: the default export of the module that roles load.");
  }
  const untypedApp = app as App<Protocols> as App;
  const namesRedis = options.redisUrl !== undefined || options.prefix !== undefined;
  const calls = new Set<Promise<unknown>>();
  let open: { broker: Promise<Broker>; brokerClient: BrokerClient } | undefined;
  let idleTimer: NodeJS.Timeout | undefined;
  let isClosed = false;

  async function disconnect(): Promise<void> {
    const closing = open;
    open = undefined;
    (await closing?.broker.catch(() => undefined))?.close();
  }

  function redisClient(): BrokerClient {
    if (!open) {
      // Every callback thread imports this module, and few need a Redis client.
      const broker = import("./open-redis.ts").then(({ openRedis }) => openRedis(options));
      open = { broker, brokerClient: new BrokerClient(broker) };
    }
    return open.brokerClient;
  }

  async function withClient<T>(call: (brokerClient: BrokerClient) => Promise<T>): Promise<T> {
    if (isClosed) throw new HalfsyncError("HS_BAD_ARGUMENT", "This client is closed. Call connect(app) for another.");
    clearTimeout(idleTimer);
    const withLocal = namesRedis ? undefined : localClient(untypedApp);
    const result = withLocal ? withLocal(call) : call(redisClient());
    calls.add(result);
    try {
      return await result;
    } finally {
      calls.delete(result);
      if (calls.size === 0) idleTimer = setTimeout(disconnect, IDLE_MS).unref();
    }
  }

  return {
    ...clientCalls(untypedApp, withClient),
    async close() {
      isClosed = true;
      await Promise.allSettled(calls);
      await disconnect();
    },
  };
}
