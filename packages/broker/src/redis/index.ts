import type { Log } from "@halfsync/host";
import type { Broker, GatewayListener, GatewayPort, Lock, Poller } from "../broker.ts";
import type { ClientListener, ClientPort } from "../client-port.ts";
import type { Status, Summary } from "../status/status.ts";
import { RedisClientPort } from "./client-port.ts";
import { dialer } from "./dial.ts";
import { RedisGatewayPort } from "./gateway-port.ts";
import { HeldJobs } from "./jobs.ts";
import { Link } from "./link.ts";
import { RedisLock } from "./lock.ts";
import { RedisParked } from "./parked.ts";
import { Patience } from "./patience.ts";
import { RedisPoller } from "./poller.ts";
import { Reaper } from "./reaper.ts";
import { Membership, readStatus } from "./status.ts";
import { Vetting } from "./vetting.ts";

/** The broker that keeps the promises: BullMQ queues, a stream for each gateway, and Lua for each atomic step. */
export class RedisBroker implements Broker {
  readonly parked: RedisParked;
  readonly patience: Patience;
  readonly #links = new Set<Link>();
  readonly #openLink: () => Link;
  /** For everything that does not block. */
  readonly #link: Link;
  readonly #log: Log;
  readonly #vetting: Vetting;
  readonly #held: HeldJobs;
  readonly #reaper: Reaper;
  readonly #membership: Membership;

  constructor(url: string, prefix: string, log: Log) {
    const dial = dialer(url, prefix);
    this.#openLink = () => {
      const link = new Link(dial(), prefix, log);
      this.#links.add(link);
      return link;
    };
    this.#link = this.#openLink();
    this.#log = log;
    this.#vetting = new Vetting(this.#link, log);
    this.parked = new RedisParked(this.#link);
    this.patience = new Patience(this.#link, this.#vetting);
    this.#held = new HeldJobs(this.#link);
    this.#membership = new Membership(this.#link);
    this.#reaper = new Reaper(this.#link, log);
  }

  get isConnected(): boolean {
    return this.#vetting.hasPassed && this.#link.isConnected;
  }

  get refusal(): Promise<never> {
    return this.#vetting.refusal;
  }

  gateway(listener: GatewayListener): GatewayPort {
    return new RedisGatewayPort(this.#openLink, listener, this.#log);
  }

  client(id: string, listener: ClientListener): ClientPort {
    return new RedisClientPort(id, listener, this.#link, this.#openLink, this.patience);
  }

  poller(): Poller {
    return new RedisPoller(this.#openLink(), this.#held, this.#reaper);
  }

  lock(name: string, leaseMs?: number): Lock {
    return new RedisLock(this.#openLink(), name, this.#membership.id, leaseMs);
  }

  announce(summary: Summary | undefined): Promise<void> {
    return this.#membership.announce(summary);
  }

  status(): Promise<Status> {
    return readStatus(this.#link);
  }

  close(): void {
    this.#held.close();
    for (const link of this.#links) link.close();
  }
}
