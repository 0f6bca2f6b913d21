import type {
  Broker,
  ClientListener,
  ClientPort,
  GatewayListener,
  GatewayPort,
  GivenUp,
  Lock,
  Poller,
} from "@halfsync/broker";
import type { Log } from "@halfsync/host";
import type { Member, Status, Summary } from "@halfsync/status";
import { RedisActorStore } from "./actors/store.ts";
import { ActorWaker } from "./actors/waker.ts";
import { RedisConnection } from "./connection/connection.ts";
import { type RetryUntilDeadline, retryingUntilDeadline } from "./connection/deadline.ts";
import { connector } from "./connection/open.ts";
import { RedisPreflight } from "./connection/preflight.ts";
import { SilenceWatch } from "./connection/silence.ts";
import { parseRedisUrl } from "./connection/url.ts";
import { RedisClientPort } from "./delivery/client-port.ts";
import { CommitThrottle } from "./delivery/commit-throttle.ts";
import { RedisGatewayPort } from "./delivery/gateway-port.ts";
import { RedisLock } from "./lock/lock.ts";
import { RedisParked } from "./parked/parked.ts";
import { giveUp } from "./queue/give-up.ts";
import type { JobServices } from "./queue/job.ts";
import { LeasedJobs } from "./queue/leased-jobs.ts";
import { OtherTakers } from "./queue/other-takers.ts";
import { RedisPoller } from "./queue/poller.ts";
import { RoundTrip } from "./queue/round-trip.ts";
import { Reaper } from "./recovery/reaper.ts";
import { RecoveryLoop } from "./recovery/recovery-loop.ts";
import { readDurability } from "./replication/durability.ts";
import { isReplaced } from "./replication/primary.ts";
import { Membership, readMembers, readStatus } from "./status/status.ts";
import { RunningTasks } from "./tasks/running-tasks.ts";

/** The broker that keeps the promises: BullMQ queues, a stream for each gateway, and Lua for each atomic step. */
export class RedisBroker implements Broker {
  readonly parked: RedisParked;
  readonly actors: RedisActorStore;
  readonly retryUntilDeadline: RetryUntilDeadline;
  readonly #connections = new Set<RedisConnection>();
  readonly #connect: (after?: Promise<void>) => RedisConnection;
  readonly #isDurabilityWaived: boolean;
  /** For small commands that must not wait behind an upload: leases, recovery and the status. */
  readonly #control: RedisConnection;
  /** For everything else that does not block. */
  readonly #data: RedisConnection;
  readonly #log: Log;
  readonly #silence = new SilenceWatch();
  readonly #preflight: RedisPreflight;
  readonly #jobServices: Omit<JobServices, "freeConnection">;
  readonly #recovery: RecoveryLoop;
  readonly #membership: Membership;

  /** With `mustBeDurable`, it refuses to create a deployment on a Redis that has neither an append-only file nor a replica. */
  constructor(url: string, prefix: string, log: Log, { mustBeDurable = false } = {}) {
    const open = connector(url, prefix);
    const followPrimary = async (history: string) => {
      if (!(await isReplaced(history, open))) return false;
      for (const connection of this.#connections) connection.reset("another server is the primary");
      return true;
    };
    this.#connect = (after) => {
      const connection = new RedisConnection(open({ lazyConnect: after !== undefined }), prefix, log, followPrimary);
      // A first attempt that fails is repeated like any other.
      after?.then(() => (connection.isClosed ? undefined : connection.client.connect())).catch(() => {});
      this.#connections.add(connection);
      this.#silence.add(connection);
      return connection;
    };
    const [control, data] = [this.#connect(), this.#connect()];
    const leased = new LeasedJobs(control);
    this.#control = control;
    this.#data = data;
    this.#log = log;
    this.#isDurabilityWaived = !parseRedisUrl(url).durable;
    this.#preflight = new RedisPreflight(control, log, {
      isWaived: this.#isDurabilityWaived,
      isRequired: mustBeDurable,
    });
    this.parked = new RedisParked(data);
    this.retryUntilDeadline = retryingUntilDeadline(data, this.#preflight);
    this.actors = new RedisActorStore(data, (action) => this.retryUntilDeadline(() => data.gate.hold(action)));
    this.#membership = new Membership(control);
    this.#recovery = new RecoveryLoop(control, leased, new Reaper(data, log));
    const onShareFull = () => control.retry(() => this.#recovery.readUsage());
    const waker = new ActorWaker(control, () => this.#recovery.isIdle);
    this.#jobServices = {
      control,
      data,
      roundTrip: new RoundTrip(),
      leased,
      waker,
      tasks: new RunningTasks(this.#connect, leased),
      throttle: new CommitThrottle(control),
      onShareFull,
    };
  }

  get isConnected(): boolean {
    const { hasPassed, writeRefusal } = this.#preflight;
    return hasPassed && !writeRefusal && this.#control.isConnected && this.#data.isConnected;
  }

  get refusal(): Promise<never> {
    return this.#preflight.refusal;
  }

  gateway(listener: GatewayListener): GatewayPort {
    // Its first heartbeat creates the deployment, which must not happen on a Redis that is then refused.
    return new RedisGatewayPort(() => this.#connect(this.#preflight.passed), listener, this.#log);
  }

  client(id: string, listener: ClientListener): ClientPort {
    return new RedisClientPort(id, listener, this.#data, this.#connect, this.retryUntilDeadline);
  }

  giveUp(connection: string): Promise<GivenUp> {
    return this.retryUntilDeadline(() => this.#data.gate.hold(() => giveUp(this.#data, connection)));
  }

  poller(): Poller {
    return new RedisPoller(
      this.#connect(),
      this.#jobServices,
      this.#recovery,
      new OtherTakers(this.#control, this.#membership.id),
    );
  }

  lock(name: string, leaseMs?: number): Lock {
    return new RedisLock(this.#connect(), name, this.#membership.id, leaseMs);
  }

  announce(summary: Summary | undefined): Promise<void> {
    return this.#membership.announce(summary);
  }

  async status(): Promise<Status> {
    const [status, durability] = await Promise.all([
      readStatus(this.#control),
      // If Redis is away, the other read says so better.
      readDurability(this.#control, this.#isDurabilityWaived).catch(() => undefined),
    ]);
    return { ...status, durability, writeRefusal: this.#preflight.writeRefusal };
  }

  members(): Promise<Member[]> {
    return readMembers(this.#control);
  }

  close(): void {
    for (const timer of [this.#jobServices.leased, this.#jobServices.waker, this.#recovery, this.#silence])
      timer.close();
    for (const connection of this.#connections) connection.close();
  }
}
