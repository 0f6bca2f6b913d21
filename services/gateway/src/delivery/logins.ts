import type { BrokerClient } from "@halfsync/client";
import { toError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import { type Address, compareLogins, type Login } from "@halfsync/wire";
import type { Connection } from "../connection/connection.ts";
import type { Membership } from "./membership.ts";

/** Settles exclusive logins by when they were read, since a login that was retried can commit after a newer one. */
export class Logins {
  readonly #membership: Membership;
  readonly #client: BrokerClient;
  readonly #log: Log;

  constructor(membership: Membership, client: BrokerClient, log: Log) {
    this.#membership = membership;
    this.#client = client;
    this.#log = log;
  }

  /** Closes the user's connections that logged in earlier. If one logged in exclusively and later, the login itself loses. */
  evict(to: Address, login: Login): void {
    let hasLost = false;
    for (const connection of this.#membership.find(to)) {
      const { boundAt = 0, isExclusive = false } = this.#membership.of(connection) ?? {};
      if (compareLogins({ at: boundAt, connection: connection.id }, login) < 0) connection.kick("replaced");
      else hasLost ||= isExclusive;
    }
    if (hasLost) void this.#replace({ protocol: to.protocol, connections: [login.connection] });
  }

  /** Repeats the evictions of those that logged in exclusively, which other gateways may have missed. Says whether that worked. */
  async evictAgain(connections: Connection[]): Promise<boolean> {
    const effects = connections.flatMap((connection) => {
      const { user, boundAt: at = 0, isExclusive } = this.#membership.of(connection) ?? {};
      if (user === undefined || !isExclusive) return [];
      const to = { protocol: connection.served.name, users: [user], except: [connection.id] };
      return { op: "kick", to, reason: "replaced", login: { at, connection: connection.id } } as const;
    });
    if (effects.length === 0) return true;
    return this.#client.control.post({ effects, receipts: [] }).then(
      () => true,
      () => false,
    );
  }

  /** The loser may be on any gateway. */
  async #replace(to: Address): Promise<void> {
    await this.#client.control
      .post({ effects: [{ op: "kick", to, reason: "replaced" }], receipts: [] })
      .catch((error) => {
        this.#log.warn(
          { ...to, error: toError(error).message },
          "cannot close a connection that a newer login has replaced",
        );
      });
  }
}
