import type { ActorPage, ActorStore, StoredActor } from "@halfsync/broker";
import { decodeTurnInputs, type TurnInput } from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";
import type { RetryUntilDeadline } from "../connection/deadline.ts";

/** Reads actors for operators. It takes no lock, and sees each as of its last commit. */
export class RedisActorStore implements ActorStore {
  readonly #redis: RedisConnection;
  readonly #retry: RetryUntilDeadline;

  constructor(redis: RedisConnection, retry: RetryUntilDeadline) {
    this.#redis = redis;
    this.#retry = retry;
  }

  async list(protocol: string, after: string | undefined, about: number): Promise<ActorPage> {
    const scan = () => this.#redis.script<[Buffer, Buffer[]]>("actors/list", { protocol, cursor: after ?? "0", about });
    const [cursor, names] = await this.#retry(scan);
    return { names: names.map(String), next: String(cursor) === "0" ? undefined : String(cursor) };
  }

  async read(protocol: string, name: string, messages: number): Promise<StoredActor> {
    const [now, blob, deliveries, inboxBytes] = await this.#retry(() =>
      this.#redis.script<[number, Buffer, number, number]>("actors/read", { protocol, name, messages }),
    );
    const [{ record, members, mail }] = decodeTurnInputs(blob) as [TurnInput];
    return { now, record, members, messages: mail?.messages ?? [], deliveries, inboxBytes };
  }
}
