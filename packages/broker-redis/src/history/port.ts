import type { HistoryPage, HistoryPort, Lookup } from "@halfsync/broker";
import type { RedisConnection } from "../connection/connection.ts";

export class RedisHistoryPort implements HistoryPort {
  readonly #redis: RedisConnection;
  readonly #gateway: string;

  constructor(redis: RedisConnection, gateway: string) {
    this.#redis = redis;
    this.#gateway = gateway;
  }

  async locate(lookups: Lookup[]): Promise<void> {
    const args = { gateway: this.#gateway, lookups: lookups.map((each) => ({ ...each, after: each.after ?? "" })) };
    await this.#redis.tryOnce(() => this.#redis.script("history/locate", args));
  }

  async read(protocol: string, group: string, from: number): Promise<HistoryPage> {
    const read = () => this.#redis.script<[number, Buffer[], Buffer[]]>("history/read", { protocol, group, from });
    const [first = from, ids = [], blobs = []] = (await this.#redis.retry(read)) ?? [];
    return { first, messages: blobs.map((blob, at) => [String(ids[at]), blob]) };
  }
}
