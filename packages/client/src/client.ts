import { type App, assertTakesPosts, type DeliverOptions, encodeDelivery, type Target } from "@halfsync/app";
import { snapshot } from "@halfsync/app/snapshot";
import { checkDelivery, checkName, oneActorOf, randomId } from "@halfsync/wire";
import { actorProtocol, addressOf, copyFor, encodeFor, protocolsWithActors, spread } from "./addressing.ts";
import { ask } from "./asking.ts";
import type { BrokerClient } from "./broker-client.ts";
import { eraseActor } from "./erasing.ts";
import { inspectActor, listActors } from "./inspecting.ts";
import { listAll } from "./listing.ts";
import { type ActorAddress, type PostOptions, postEvent } from "./posting.ts";
import { type AnySendOptions, send } from "./sending.ts";
import type { AskOptions, Client, RemoteActor } from "./types.ts";

/** Runs a call with a {@link BrokerClient}. It starts the call at once, so that calls keep their order. */
export type WithClient = <T>(call: (brokerClient: BrokerClient) => Promise<T>) => Promise<T>;

/** A client's calls. Every mistake in them is a rejection, never a throw. Its posts come from one `source`. */
export function clientCalls(app: App, withClient: WithClient, source: string = randomId()): Omit<Client, "close"> {
  const to = (target: Target) => {
    const address = () => addressOf(app, target);
    const withActor = <T>(name: string, call: (brokerClient: BrokerClient, to: ActorAddress) => Promise<T>) =>
      withClient(async (brokerClient) => {
        const to = address();
        return call(brokerClient, {
          actor: oneActorOf(to, name),
          protocol: actorProtocol(protocolsWithActors(app), to.protocol),
        });
      });
    return {
      post: (message: unknown, { wait, timeoutMs }: PostOptions = {}) =>
        withActor("post", (brokerClient, to) => {
          assertTakesPosts(app, to.protocol);
          return postEvent(brokerClient, to, "post", snapshot(message, "message"), { wait, timeoutMs, source });
        }),
      deliver: (message: unknown, options: DeliverOptions) =>
        withActor("deliver", (brokerClient, to) => {
          const body = { ...checkDelivery(options), encoded: encodeDelivery(app, to.protocol, message) };
          return postEvent(brokerClient, to, "deliver", body, { source });
        }),
      cancel: (id: string) =>
        withActor("cancel", (brokerClient, to) =>
          postEvent(brokerClient, to, "cancel", checkName("delivery's id", id), { source }),
        ),
      delete: () =>
        withActor("delete", (brokerClient, to) =>
          postEvent(brokerClient, to, "delete", undefined, { wait: true, source }),
        ),
      erase: ({ timeoutMs }: PostOptions = {}) =>
        withActor(
          "erase",
          async (brokerClient, to) => void (await eraseActor(brokerClient, to, { timeoutMs, source })),
        ),
      inspect: () =>
        withActor("inspect", async (brokerClient, to) => inspectActor((await brokerClient.stores).actors, to)),
      send: (message: unknown, options: AnySendOptions = {}) =>
        withClient(async (brokerClient) => send(brokerClient, encodeFor(app, address(), message), options)),
      write: (bytes: Uint8Array, options: AnySendOptions = {}) =>
        withClient(async (brokerClient) => send(brokerClient, copyFor(app, address(), bytes), options)),
      ask: (message: unknown, options: AskOptions) =>
        withClient(async (brokerClient) => ask(brokerClient, encodeFor(app, address(), message), options)),
      close: () =>
        withClient(async (brokerClient) => {
          const effects = spread(app, address()).map((to) => ({ op: "kick", to, reason: "server" }) as const);
          await brokerClient.messages.post({ effects, receipts: [] });
        }),
    } as RemoteActor<unknown>;
  };
  return {
    to,
    actors: ({ protocol } = {}) =>
      withClient(async (brokerClient) =>
        listActors((await brokerClient.stores).actors, actorProtocol(protocolsWithActors(app), protocol)),
      ),
    connections: (target = {}) =>
      withClient(async (brokerClient) => listAll(brokerClient, addressOf(app, target, true))),
  };
}
