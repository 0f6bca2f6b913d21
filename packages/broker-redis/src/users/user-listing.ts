import type { GatewayListener } from "@halfsync/broker";
import { oneAtATime } from "@halfsync/host/one-at-a-time";
import type { RedisConnection } from "../connection/connection.ts";

const USERS_PER_CALL = 500;

/**
 * Keeps a gateway's part of the directory of users. Commits add each user that they bind, in Redis's order, so this only
 * removes those that have gone, and adds all again when Redis may have missed some.
 */
export class UserListing {
  /** What fails, or must wait for the stream, is left for the next call. */
  readonly flush = oneAtATime(() => this.#updateAll());
  readonly #redis: RedisConnection;
  readonly #gateway: string;
  readonly #listener: GatewayListener;
  readonly #stream: { readonly offset: number };
  /** The users that the directory may be wrong about. */
  readonly #doubtful = new Set<string>();
  #phase: "unlisted" | "listing" | "settled" = "unlisted";
  #restarts = 0;

  constructor(redis: RedisConnection, gateway: string, listener: GatewayListener, stream: { readonly offset: number }) {
    this.#redis = redis;
    this.#gateway = gateway;
    this.#listener = listener;
    this.#stream = stream;
  }

  review(user: string): void {
    this.#doubtful.add(user);
  }

  /** An audit has found the gateway unlisted. It came behind every bind that the directory may lack. */
  listAgain(): void {
    this.#restarts++;
    this.#phase = "listing";
    for (const user of this.#listener.users?.names() ?? []) this.#doubtful.add(user);
    void this.flush();
  }

  async #updateAll(): Promise<void> {
    const left: string[] = [];
    while (this.#phase === "listing" || (this.#phase === "settled" && this.#doubtful.size > 0)) {
      const users = [...this.#doubtful.values().take(USERS_PER_CALL)];
      for (const user of users) this.#doubtful.delete(user);
      const [restarts, isComplete] = [this.#restarts, this.#phase === "listing" && this.#doubtful.size === 0];
      const staying = await this.#redis.tryOnce(() => this.#update(users, isComplete));
      left.push(...(staying?.map(String) ?? users));
      if (!staying) break;
      if (isComplete && this.#phase === "listing" && restarts === this.#restarts) this.#phase = "settled";
    }
    for (const user of left) this.#doubtful.add(user);
  }

  /** The offset and the users are looked at together, so a bind is either known here or beyond the offset. */
  #update(users: string[], isComplete: boolean): Promise<Buffer[]> {
    const has = (user: string) => (this.#listener.users?.has(user) ? "present" : "absent");
    const { present = [], absent = [] } = Object.groupBy(users, has);
    const read = this.#stream.offset;
    return this.#redis.script("users/update", { gateway: this.#gateway, read, present, absent, isComplete });
  }
}

/** Removes a lost gateway from the directory. */
export async function forgetUsers(redis: RedisConnection, gateway: string): Promise<void> {
  let cursor = "0";
  do cursor = String(await redis.script<Buffer>("users/forget", { gateway, cursor }));
  while (cursor !== "0");
}
