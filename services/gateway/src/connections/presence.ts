import type { Clock } from "@halfsync/host/clock";
import type { Connection } from "./connection.ts";

/** What a connection's callbacks have set up for it: its user, groups and timers. Most connections need none. */
export class Presence {
  user: string | undefined;
  readonly groups = new Set<string>();
  #timers: Map<string, () => void> | undefined;
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  join(group: string): void {
    this.#connection.lane.groups.add(group, this.#connection);
    this.groups.add(group);
  }

  leave(group: string): void {
    this.#connection.lane.groups.delete(group, this.#connection);
    this.groups.delete(group);
  }

  bind(user: string | undefined): void {
    const { users } = this.#connection.lane;
    if (this.user !== undefined) users.delete(this.user, this.#connection);
    if (user !== undefined) users.add(user, this.#connection);
    this.user = user;
  }

  setTimer(name: string, ms: number, clock: Clock): void {
    this.clearTimer(name);
    this.#timers ??= new Map();
    const cancel = clock.after(ms, () => {
      this.#timers?.delete(name);
      this.#connection.raise("timer", name);
    });
    this.#timers.set(name, cancel);
  }

  /** A timer's event always begins its run, so one that is due cannot have overtaken this. */
  clearTimer(name: string): void {
    this.#timers?.get(name)?.();
    if (this.#timers?.delete(name)) return;
    this.#connection.inbox.remove(({ kind, bytes }) => kind === "timer" && bytes.toString() === name);
  }

  clear(): void {
    for (const group of this.groups) this.leave(group);
    for (const cancel of this.#timers?.values() ?? []) cancel();
    this.bind(undefined);
  }
}
