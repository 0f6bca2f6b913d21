import { type Clock, systemClock } from "@halfsync/host/clock";
import type { Member, Status, Summary } from "@halfsync/status";
import {
  actorQueue,
  COMPLETION_QUEUE,
  giveUpField,
  inputQueue,
  isActorQueue,
  type ParkedSummary,
  protocolOfQueue,
  type RemoteEffects,
  randomId,
  replayJob,
} from "@halfsync/wire";
import type { Broker, GatewayListener, GatewayPort, GivenUp, Lock, Poller } from "../broker.ts";
import type { ClientListener, ClientPort } from "../client-port.ts";
import type { Commit, Job, JobData } from "../job.ts";
import { addHops, addUsage, callBytes, emptyUsage, type Share } from "../shares.ts";
import { MemoryActors } from "./actors/index.ts";
import { Delivery } from "./delivery.ts";
import { MemoryHistory } from "./history.ts";
import { MemoryLock } from "./lock.ts";
import { MemoryParked } from "./parked.ts";
import { type Queued, Queues } from "./queues.ts";
import { MemoryStatus } from "./status.ts";
import { MemoryTasks } from "./tasks.ts";

/** The broker of `halfsync start` and the test kit. It dies with its gateway, so it keeps nothing for a reaper. */
export class MemoryBroker implements Broker {
  readonly isConnected = true;
  readonly refusal = new Promise<never>(() => {});
  readonly parked = new MemoryParked();
  readonly actors: MemoryActors;
  readonly #queues: Queues;
  readonly #delivery: Delivery;
  readonly #tasks: MemoryTasks;
  readonly #histories = new Map<string, MemoryHistory>();
  readonly #clock: Clock;
  readonly #locks = new Map<string, MemoryLock>();
  /** The notes of each unfinished batch, which its job shares. */
  readonly #notes = new Map<string, JobData["notes"]>();
  /** For each active job, its progress, and what takes it from its worker and queues it again. */
  readonly #leases = new WeakMap<Queued, { progress: Map<string, Uint8Array>; end(): void }>();
  readonly #status: MemoryStatus;
  /** Queued batches are not counted, since the gateway holds each until it is committed, and has a limit of its own. */
  #usage = emptyUsage();
  /** Resolves when the gateway's output is no longer full. */
  #congestion: PromiseWithResolvers<void> | undefined;

  constructor(clock = systemClock) {
    this.#clock = clock;
    this.#queues = new Queues(clock);
    this.#tasks = new MemoryTasks(this.#queues);
    this.#delivery = new Delivery((lines) => {
      this.#count("completions", "", lines.length);
      this.#queues.add(COMPLETION_QUEUE, lines);
    });
    this.actors = new MemoryActors(clock, {
      addJob: (queue, payload, isBacklog) => this.#queues.add(queue, payload, isBacklog),
      reply: (client, answer) => this.#delivery.clients.answerTo(client, answer),
      count: (share, protocol, bytes) => addUsage(this.#usage, share, protocol, bytes),
      countHops: (protocol, hops, bytes) => addHops(this.#usage, protocol, hops, bytes),
      requeue: (queue, matches) => {
        for (const queued of [...this.#queues.active])
          if (queued.data.queue === queue && matches(queued.data.payload)) this.#leases.get(queued)?.end();
      },
    });
    this.#status = new MemoryStatus(this.#queues, this.#locks);
  }

  gateway(listener: GatewayListener): GatewayPort {
    const id = randomId();
    this.#delivery.gateways.set(id, listener);
    return {
      id,
      isRegistered: true,
      callBytes: callBytes(this.#usage),
      largestRun: Infinity,
      hasRoom: () => true,
      enqueue: async (batches) => {
        for (const { number, protocol, blob, isBacklog, isForActors } of batches) {
          if (isForActors) {
            this.#applyToActors(blob, isBacklog);
            continue;
          }
          const notes = {};
          this.#notes.set(`${id}-${number}`, notes);
          this.#queues.add(inputQueue(protocol), blob, isBacklog, notes);
        }
        return 0;
      },
      annotate: async (batches) => {
        for (const { number, notes } of batches)
          Object.assign(this.#notes.get(`${id}-${number}`) ?? {}, Object.fromEntries(notes));
        return true;
      },
      history: {
        locate: async (lookups) =>
          listener.onLocated(lookups.map((lookup) => this.#historyOf(lookup.protocol).locate(lookup))),
        read: async (protocol, group, from) => this.#historyOf(protocol).read(group, from),
      },
      signalTasks: async (signals) => {
        for (const signal of signals) this.#tasks.signal(signal);
      },
      report: async (reports) => this.#delivery.report(id, reports),
      setCongested: (isCongested) => {
        if (!isCongested) this.#congestion?.resolve();
        this.#congestion = isCongested ? (this.#congestion ?? Promise.withResolvers()) : undefined;
      },
      keepsLeftovers: false,
      takesPatches: false,
      reviewUser() {},
      storeLeftovers: async () => false,
      leave: async () => {
        this.#congestion?.resolve();
        this.#congestion = undefined;
        this.#delivery.remove(id);
      },
    };
  }

  client(id: string, listener: ClientListener): ClientPort {
    return this.#delivery.clients.open(id, listener, {
      post: (remote, actorOps) => {
        this.#post(remote);
        if (actorOps) this.#applyToActors(actorOps, false);
      },
      usage: () => this.#usage,
    });
  }

  async giveUp(connection: string): Promise<GivenUp> {
    let count = 0;
    for (const queued of this.#queues.all) {
      const lease = this.#leases.get(queued);
      const progress = lease?.progress ?? new Map(queued.data.progress);
      const field = giveUpField({ ...queued.data, progress: [...progress] }, connection);
      if (!field) continue;
      count++;
      queued.data.progress = [...progress.set(...field)];
      if (lease) lease.end();
      else this.#queues.makeDue(queued);
    }
    return { count, attachedTo: this.actors.holderOf(connection) };
  }

  poller(): Poller {
    return {
      take: async (own, { lease, isQuietOnly = false, adopts } = {}) => {
        const queues = [...own, ...this.#usage.actorProtocols.map(actorQueue).filter((queue) => adopts?.(queue))];
        const queued = lease?.isHeld === false ? undefined : await this.#queues.take(queues, isQuietOnly);
        return queued ? [this.#tasks.follow(this.#lease(queued))] : [];
      },
    };
  }

  lock(name: string): Lock {
    const lock = this.#locks.get(name) ?? new MemoryLock(name);
    this.#locks.set(name, lock);
    return lock;
  }

  async announce(summary: Summary | undefined): Promise<void> {
    this.#status.announce(summary);
  }

  async status(): Promise<Status> {
    return this.#status.read(await this.parked.count(), this.#usage, this.actors);
  }

  async members(): Promise<Member[]> {
    return this.#status.members;
  }

  close(): void {
    this.#queues.wakeAll();
    this.actors.close();
  }

  /** Queues the chosen parked records to be handled again. Returns how many events they hold. */
  replay(isChosen: (summary: ParkedSummary) => boolean): number {
    let events = 0;
    for (const records of this.parked.take(isChosen)) {
      const { queue, payload } = replayJob(records);
      if (isActorQueue(queue)) this.#applyToActors(payload, true);
      else this.#queues.add(queue, payload, true, {}, true);
      for (const { summary } of records) events += summary.count ?? 1;
    }
    return events;
  }

  #lease(queued: Queued): Job {
    const { data, at } = queued;
    const { active } = this.#queues;
    const progress = new Map(data.progress);
    const suspects = new Map(data.suspects.map((event, index) => [String(index), event]));
    // The delay counts from the checkpoints that the job came with.
    let { delayedMs, stalls } = data;
    const rest = (payload = data.payload): Queued => ({
      at,
      data: { ...data, payload, progress: [...progress], suspects: [...suspects.values()], delayedMs, stalls },
    });
    const usage = () => this.#usage;
    active.add(queued);
    const end = () => {
      void job.handBack();
      job.onLost?.("stopped");
    };
    this.#leases.set(queued, { progress, end });
    const job: Job = {
      data: isActorQueue(data.queue) ? { ...data, payload: this.actors.load(data) } : data,
      gateway: "",
      get usage() {
        return usage();
      },
      nextJobMs: 0,
      onLost: undefined,
      commit: async (commit) => {
        const { isLast, isLarge, deferral, growth = [] } = commit;
        while (isLarge && this.#congestion) await this.#congestion.promise;
        if (!active.has(queued)) return false;
        if (isLast) active.delete(queued);
        if (isLast && !deferral) this.#notes.delete(`${commit.homes[0]?.gateway}-${commit.batch}`);
        if (isLast && !deferral) this.#tasks.finish(data);
        if (deferral) progress.clear();
        delayedMs = 0;
        for (const [name, value] of commit.progress) progress.set(name, value);
        for (const { share, bytes } of growth) this.#count(share, protocolOfQueue(data.queue) ?? "", bytes);
        if (isLast && data.queue === COMPLETION_QUEUE) {
          const left = deferral ? (deferral.payload ?? data.payload).length : 0;
          this.#count("completions", "", left - data.payload.length);
        }
        this.#apply(commit);
        if (deferral) this.#queues.delay(rest(deferral.payload), deferral.delayMs);
        return true;
      },
      handBack: async (fields = [], delayMs = 0) => {
        if (!active.delete(queued)) return;
        for (const [name, value] of fields) progress.set(name, value);
        if (fields.some(([name]) => name === "crash")) stalls++;
        if (delayMs > 0) this.#queues.delay(rest(), delayMs);
        else this.#queues.putBack(rest());
      },
      setSuspect: async (thread, event) => void (event ? suspects.set(thread, event) : suspects.delete(thread)),
    };
    return job;
  }

  /** A job's usage is known to be new by being another object. */
  #count(share: Share, protocol: string, bytes: number): void {
    this.#usage = { ...this.#usage };
    addUsage(this.#usage, share, protocol, bytes);
  }

  #historyOf(protocol: string): MemoryHistory {
    const history = this.#histories.get(protocol) ?? new MemoryHistory(this.#clock);
    this.#histories.set(protocol, history);
    return history;
  }

  #post(remote: RemoteEffects, homes?: string[]): void {
    for (const append of remote.appends ?? []) this.#historyOf(append.protocol).append(append);
    this.#delivery.post(remote, homes);
  }

  #applyToActors(ops: Uint8Array, isBacklog: boolean): void {
    this.actors.apply(ops, isBacklog);
    this.#usage = { ...this.#usage, ...this.actors.usage };
  }

  #apply({ homes, remote, answers, parked, actors, tasks = [] }: Commit): void {
    for (const [protocol, id, payload] of tasks) {
      if (payload) this.#tasks.start(protocol, id, payload);
      else this.#tasks.signal({ protocol, id });
    }
    if (actors) this.#applyToActors(actors.ops, actors.isBacklog);
    this.#post(
      remote,
      homes.map(({ gateway }) => gateway),
    );
    for (const { gateway, entries } of homes) for (const entry of entries) this.#delivery.deliver(gateway, entry);
    for (const [token, answer] of answers) this.#delivery.clients.answer(token, answer);
    for (const events of parked) this.parked.add(events);
  }
}
