import { connect, Socket } from "node:net";
import { type ConnectionOptions, connect as connectTls } from "node:tls";
import { sleep } from "@halfsync/host/clock";
import { SILENCE_MS } from "@halfsync/wire/limits";
import { AbstractConnector } from "ioredis";
import type { Endpoint } from "./url.ts";

/** A cluster, and any key of the deployment. */
export interface Slot {
  seeds: Endpoint[];
  key: string;
  retryMs: number;
  username: string;
  password: string;
  tlsFor(host: string): ConnectionOptions | undefined;
}

/** A node either answers for a key, on this socket, or says which node does. */
type Answer = Socket | Endpoint;

/**
 * Connects to whichever node of a cluster has the deployment's slot.
 *
 * ioredis's `Cluster` stays ready while that node is away, and resends commands in any order. Leases and audits rest on
 * a connection being one connection whose every break is seen, so the connection stays a plain client, and only its way in differs.
 */
export class SlotConnector extends AbstractConnector {
  readonly #slot: Slot;

  constructor(slot: Slot) {
    super(slot.retryMs);
    this.#slot = slot;
  }

  async connect(emit: (event: string, error: Error) => void): Promise<Socket> {
    this.connecting = true;
    while (this.connecting) {
      const socket = await this.#findOwner().catch((error: Error) => emit("error", error));
      if (socket && this.connecting) {
        this.stream = socket;
        return socket;
      }
      socket?.destroy();
      await sleep(this.#slot.retryMs);
    }
    throw new Error("The connection is closed.");
  }

  async #findOwner(): Promise<Socket> {
    const asked = this.#slot.seeds.map((seed) => this.#ask(seed));
    const first = await Promise.any(asked).catch(({ errors }: AggregateError) => Promise.reject(errors[0]));
    const closeIfSpare = (answer: Answer) => answer !== first && answer instanceof Socket && answer.destroy();
    for (const each of asked) each.then(closeIfSpare, () => {});
    const answer = first instanceof Socket ? first : await this.#ask(first);
    if (answer instanceof Socket) return answer;
    throw new Error("the cluster's nodes do not agree on which of them has the slot");
  }

  /** One name may lead to another node each time, so the socket on which the owner answered is the one to keep. */
  async #ask({ host, port }: Endpoint): Promise<Answer> {
    const { username, password, key, tlsFor } = this.#slot;
    const tls = tlsFor(host);
    const socket = tls ? connectTls({ host, port, ...tls }) : connect({ host, port });
    const login = password || username ? [["AUTH", ...(username ? [username] : []), password]] : [];
    const replies = await exchange(socket, [...login, ["EXISTS", key]]);
    if (replies.at(-1)?.startsWith(":")) return socket;
    socket.destroy();
    const [, ownerHost, ownerPort] = /^-MOVED \d+ (.*):(\d+)$/.exec(replies.at(-1) ?? "") ?? [];
    if (!ownerPort) throw new Error(replies.find((reply) => reply.startsWith("-"))?.slice(1) ?? "it is not Redis");
    // A node that does not know its address gives "" or "?".
    return { host: ownerHost && ownerHost !== "?" ? ownerHost : host, port: Number(ownerPort) };
  }
}

/** Sends commands whose replies are one line each. ioredis cannot, since it would not give the socket back. */
function exchange(socket: Socket, commands: string[][]): Promise<string[]> {
  const bulk = (word: string) => `$${Buffer.byteLength(word)}\r\n${word}\r\n`;
  socket.write(commands.map((words) => `*${words.length}\r\n${words.map(bulk).join("")}`).join(""));
  const timer = setTimeout(() => socket.destroy(new Error("it does not answer")), SILENCE_MS).unref();
  return new Promise<string[]>((resolve, reject) => {
    let text = "";
    socket.on("error", reject).on("close", () => reject(new Error("the connection closed")));
    socket.on("data", function onData(chunk) {
      text += chunk;
      const replies = text.split("\r\n").slice(0, -1);
      if (replies.length < commands.length) return;
      socket.off("data", onData);
      resolve(replies);
    });
  }).finally(() => clearTimeout(timer));
}
