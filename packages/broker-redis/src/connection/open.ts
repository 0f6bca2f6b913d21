import { RECONNECT_MS, SILENCE_MS } from "@halfsync/wire/limits";
import { Redis, type RedisOptions } from "ioredis";
import { SlotConnector } from "./slot-connector.ts";
import { tlsOptions } from "./tls.ts";
import { type Endpoint, parseRedisUrl } from "./url.ts";

/** ioredis's own queueing and resending are off: a command fails when the connection does, and its caller decides. */
const OPTIONS = {
  protocol: 2,
  disableClientInfo: true,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  connectTimeout: SILENCE_MS,
  maxLoadingRetryTime: RECONNECT_MS,
  retryStrategy: () => RECONNECT_MS,
  reconnectOnError: (error) => error.message.startsWith("READONLY"),
} satisfies RedisOptions;

/** What a node of a cluster says when it no longer serves the slot, or cannot for now. */
const WRONG_NODE = /^(MOVED|ASK|TRYAGAIN|CLUSTERDOWN|READONLY) /;

/**
 * Checks `REDIS_URL`, and returns the function that opens a connection to the deployment's Redis. With `lazyConnect`, the
 * connection waits for a call of its `connect`.
 */
export function connector(url: string, prefix: string): (when?: { lazyConnect: boolean }) => Redis {
  const parsed = parseRedisUrl(url);
  const { topology, endpoints, sentinel, tls, durable: _, ...login } = parsed;
  const optionsFor = ({ host, port }: Endpoint) => ({
    ...OPTIONS,
    ...login,
    host,
    port,
    tls: tlsOptions(parsed, host),
  });

  switch (topology) {
    case "single":
      return (when) => new Redis({ ...optionsFor(endpoints[0]), ...when });
    case "sentinel":
      return (when) =>
        new Redis({
          ...OPTIONS,
          ...when,
          ...login,
          ...sentinel,
          sentinels: [...endpoints],
          sentinelRetryStrategy: () => RECONNECT_MS,
          sentinelReconnectStrategy: () => SILENCE_MS,
          sentinelCommandTimeout: SILENCE_MS,
          // A primary that was replaced takes writes until it is told, and then loses them.
          failoverDetector: true,
          enableTLSForSentinelMode: tls !== undefined,
          sentinelTLS: tlsOptions(parsed),
          tls: tlsOptions(parsed),
        });
    case "cluster": {
      const Connector = SlotConnector.bind(undefined, {
        seeds: endpoints,
        key: `{${prefix}}:`,
        retryMs: RECONNECT_MS,
        ...login,
        tlsFor: (host) => tlsOptions(parsed, host),
      });
      const reconnectOnError = (error: Error) => WRONG_NODE.test(error.message);
      return (when) => new Redis({ ...optionsFor(endpoints[0]), ...when, Connector, reconnectOnError });
    }
  }
}
