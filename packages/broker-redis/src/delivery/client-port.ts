import type { Claim, ClientListener, ClientPort, Series, Usage } from "@halfsync/broker";
import { NO_BYTES, type RemoteEffects } from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";
import type { RetryUntilDeadline } from "../connection/deadline.ts";
import { CHECKED_BYTES, memoryCheck } from "../usage/memory.ts";
import { readUsage } from "../usage/usage.ts";
import { remoteArguments } from "./remote-effects.ts";
import { StreamReader } from "./stream-reader.ts";

const CAPACITY_MS = 1000;

/** A client's way to the gateways' streams, and its own stream of replies. All its keys expire. */
export class RedisClientPort implements ClientPort {
  readonly #id: string;
  readonly #connection: RedisConnection;
  readonly #retry: RetryUntilDeadline;
  #capacity = { bytes: 0, readAt: -Infinity };
  /** Replies wait in the stream, so it need not be read until one is expected. */
  #startListening: (() => void) | undefined;

  constructor(
    id: string,
    listener: ClientListener,
    connection: RedisConnection,
    connect: () => RedisConnection,
    retry: RetryUntilDeadline,
  ) {
    this.#id = id;
    this.#connection = connection;
    this.#retry = retry;
    this.#startListening = () => {
      this.#startListening = undefined;
      const reading = connect();
      const stream = new StreamReader(reading, connection.key("client", id));
      reading.client.once("ready", () =>
        stream.follow((kind, value) =>
          kind === "answer" ? listener.onAnswer(value) : listener.onReceipt(value.toString()),
        ),
      );
    };
  }

  async post(
    series: Series,
    number: number,
    remote: RemoteEffects,
    actorOps: Uint8Array = NO_BYTES,
    claims: Claim[] = [],
  ): Promise<number[]> {
    if (remote.receipts.some((receipt) => receipt.client !== "")) this.listen();
    const capacity = remote.appends?.length ? await this.#readCapacity() : 0;
    const post = {
      client: this.#id,
      number,
      claims: claims.map(({ tokens, ms, caller }) => ({
        tokens,
        ms,
        event: caller?.event ?? "",
        run: caller?.run ?? "",
      })),
      remote: remoteArguments(remote, capacity),
      actorOps,
    };
    const isChecked = series === "messages" && remote.entry.length >= CHECKED_BYTES;
    // The next post is sent only after this one has reached the replicas, so a failover can leave no gap in a series.
    return this.#held(async () => {
      const memory = isChecked ? await memoryCheck(this.#connection, remote.entry.length) : undefined;
      return this.#connection.script<number[]>(`delivery/post-${series}`, { ...post, memory });
    });
  }

  listen(): void {
    this.#startListening?.();
  }

  usage(): Promise<Usage> {
    return this.#retry(() => readUsage(this.#connection));
  }

  async release(tokens: string[]): Promise<void> {
    const args = { client: this.#id, tokens };
    const connection = this.#connection;
    await connection.tryOnce(() => connection.gate.hold(() => connection.script("delivery/release-tokens", args)));
  }

  /** A gateway moves from the live ones to the lost ones in one step, and never back, so they are read in that order. */
  isWoundUp(gateway: string): Promise<boolean> {
    const connection = this.#connection;
    return this.#held(async () => {
      if ((await connection.client.zscore(connection.key("gateways"), gateway)) !== null) return false;
      return (await connection.client.sismember(connection.key("gateways", "lost"), gateway)) === 0;
    });
  }

  /** Repeats the action until the server that has answered it has passed it on to its replicas. */
  #held<T>(action: () => Promise<T>): Promise<T> {
    return this.#retry(() => this.#connection.gate.hold(action));
  }

  async #readCapacity(): Promise<number> {
    const now = performance.now();
    if (now - this.#capacity.readAt > CAPACITY_MS)
      this.#capacity = { bytes: (await this.usage()).capacity, readAt: now };
    return this.#capacity.bytes;
  }
}
