import { getEnvironmentData, MessageChannel, postMessageToThread } from "node:worker_threads";
import type { ClientListener } from "@halfsync/broker";
import { BrokerClient, type ClientBroker, findLocalClientWith } from "@halfsync/client";
import { HalfsyncError } from "@halfsync/errors";
import { BRIDGE, type Call, type Opening, type Reply, receive, send } from "./messages.ts";

const MAIN_THREAD = 0;

/** Has `connect(app)` on this thread use the main thread's broker, if that is offered. */
export function useOfferedBroker(): void {
  if (!getEnvironmentData(BRIDGE)) return;
  let client: BrokerClient | undefined;
  findLocalClientWith(() => (call) => {
    client ??= new BrokerClient(mainThreadBroker());
    return call(client);
  });
}

function mainThreadBroker(): ClientBroker {
  const { port1: port, port2: otherEnd } = new MessageChannel();
  const waiting = new Map<number, PromiseWithResolvers<unknown>>();
  let lastId = 0;

  const remote =
    (target: Call["target"], method: string) =>
    <T>(...args: unknown[]): Promise<T> => {
      const call = Promise.withResolvers<unknown>();
      send(port, { id: ++lastId, target, method, args });
      waiting.set(lastId, call);
      return call.promise as Promise<T>;
    };

  function onReply(reply: Reply, listener: ClientListener): void {
    if (reply.type === "receipt") return listener.onReceipt(reply.line);
    if (reply.type === "answer") return listener.onAnswer(reply.answer);
    const call = waiting.get(reply.id);
    waiting.delete(reply.id);
    if (reply.type === "result") call?.resolve(reply.value);
    else call?.reject(reply.code ? new HalfsyncError(reply.code, reply.message) : new Error(reply.message));
  }

  return {
    actors: { list: remote("actors", "list"), read: remote("actors", "read") },
    parked: { dropOfActor: remote("parked", "dropOfActor") },
    client(clientId, listener) {
      receive<Reply>(port, (reply) => onReply(reply, listener));
      void postMessageToThread(MAIN_THREAD, { type: BRIDGE, clientId, port: otherEnd } satisfies Opening, [otherEnd]);
      return {
        post: remote("client", "post"),
        listen: remote("client", "listen"),
        usage: remote("client", "usage"),
        release: remote("client", "release"),
        isWoundUp: remote("client", "isWoundUp"),
      };
    },
  };
}
