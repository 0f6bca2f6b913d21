import type { App } from "@halfsync/app";
import type { Broker } from "@halfsync/broker";
import { actorProtocol, protocolsWithActors } from "@halfsync/client";
import { oneAtATime } from "@halfsync/host/one-at-a-time";

/** A request that names no protocol goes by a status that is at most this old. */
const FRESH_MS = 2000;

/** Which protocols have actors. A gateway outlives deploys, so its own app may lack those that the workers have. */
export class ActorProtocols {
  readonly #own: string[];
  readonly #broker: Pick<Broker, "status">;
  readonly #refresh = oneAtATime(() => this.#read());
  #known: string[];
  #readAt = -Infinity;

  constructor(app: App, broker: Pick<Broker, "status">) {
    this.#own = protocolsWithActors(app);
    this.#known = this.#own;
    this.#broker = broker;
  }

  /** The protocol that is named, or else the only one with actors. It refuses only by a status that it has just read. */
  async resolve(named: string | undefined): Promise<string> {
    const isFresh = performance.now() - this.#readAt < FRESH_MS;
    if (!(named ? this.#known.includes(named) : isFresh && this.#known.length === 1)) await this.#refresh();
    return actorProtocol(this.#known, named);
  }

  async #read(): Promise<void> {
    const { actors } = await this.#broker.status();
    this.#known = [...new Set([...this.#own, ...actors.map(({ protocol }) => protocol)])];
    this.#readAt = performance.now();
  }
}
