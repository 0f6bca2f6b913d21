import { oneAtATime } from "@halfsync/host/one-at-a-time";
import { takersOf } from "@halfsync/status";
import { MEMBERS_LOOK_MS } from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";
import { readMembers } from "../status/status.ts";

/** Which queues the other processes take from. It reads their summaries only while it is being asked. */
export class OtherTakers {
  readonly #read: () => Promise<void>;
  #queues = new Set<string>();
  #readAt = -Infinity;

  constructor(control: RedisConnection, ownId: string) {
    this.#read = oneAtATime(async () => {
      const members = (await control.tryOnce(() => readMembers(control)))?.filter(({ id }) => id !== ownId);
      if (!members) return;
      const listed = new Set(members.flatMap(({ takes }) => takes));
      this.#queues = new Set(listed.values().filter((queue) => takersOf({ members }, queue).length > 0));
      this.#readAt = performance.now();
    });
  }

  /** False until that is known. */
  noneTakes(queue: string): boolean {
    const ageMs = performance.now() - this.#readAt;
    if (ageMs > MEMBERS_LOOK_MS) void this.#read();
    return ageMs < 2 * MEMBERS_LOOK_MS && !this.#queues.has(queue);
  }
}
