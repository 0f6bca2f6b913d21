import type { Broker } from "@halfsync/broker";
import type { BrokerClient } from "./broker-client.ts";
import { type ActorAddress, postEvent } from "./posting.ts";

async function request(
  client: BrokerClient,
  to: ActorAddress,
  kind: "giveUp" | "park",
  timeoutMs?: number,
  only?: string,
) {
  return (await postEvent(client, to, kind, only, { series: "control", wait: true, timeoutMs })) as number;
}

/** Makes the next failure of an actor's failing events, and of its connections', their last. Returns how many there are. */
export function giveUpAtActor(client: BrokerClient, to: ActorAddress, timeoutMs?: number): Promise<number> {
  return request(client, to, "giveUp", timeoutMs);
}

/** The same for one connection and its tasks. */
export async function giveUpAtConnection(
  client: BrokerClient,
  broker: Pick<Broker, "giveUp">,
  connection: string,
  timeoutMs?: number,
): Promise<number> {
  const { count, attachedTo } = await broker.giveUp(connection);
  return count + (attachedTo ? await request(client, attachedTo, "giveUp", timeoutMs, connection) : 0);
}

/** Parks the posts that wait for an actor, and returns how many that was. */
export function parkPosts(client: BrokerClient, to: ActorAddress, timeoutMs?: number): Promise<number> {
  return request(client, to, "park", timeoutMs);
}
