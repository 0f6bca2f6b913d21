import { within } from "@halfsync/host/clock";
import type { Redis } from "ioredis";
import { parseReplication } from "./replicas.ts";

const ANSWER_MS = 1000;

/**
 * Whether a new connection reaches a primary with another history of writes. Sentinel, a cluster and a host's DNS all lead
 * new connections to the new primary before the old one learns that it has been replaced. It is false if nothing answers.
 */
export async function isReplaced(history: string, open: () => Redis): Promise<boolean> {
  const client = open().on("error", () => {});
  const info = new Promise((resolve) => client.once("ready", resolve)).then(() => client.info("replication"));
  const found = info.then(parseReplication, () => undefined);
  const replication = (await within(ANSWER_MS, found)) ? await found : undefined;
  client.disconnect();
  return replication?.isPrimary === true && replication.history !== history;
}
