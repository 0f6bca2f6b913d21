import type { Job, Poller, PollOptions } from "@halfsync/broker";
import { sleep } from "@halfsync/host/clock";
import { actorQueue, randomId } from "@halfsync/wire";
import { POLL_WAIT_MS } from "@halfsync/wire/limits";
import { RedisClock } from "../actors/redis-clock.ts";
import type { RedisConnection } from "../connection/connection.ts";
import type { RecoveryLoop } from "../recovery/recovery-loop.ts";
import { needsBases, SessionBases } from "../sessions/bases.ts";
import { type JobServices, RedisJob } from "./job.ts";
import type { JobLease } from "./leased-jobs.ts";
import { LineOrder } from "./line-order.ts";
import type { OtherTakers } from "./other-takers.ts";
import { parseJobFields, readPayload } from "./payloads.ts";

/** After leaving work to other workers, the poller stays away this long, so that one of them gets the wake-up. */
const STEP_ASIDE_MS = 3;

/** What `take.lua` returns. */
type Taken = [header: Buffer, ...fields: Buffer[]] | 0 | 1;

/** Takes jobs. */
export class RedisPoller implements Poller {
  readonly #connection: RedisConnection;
  readonly #services: JobServices;
  readonly #recovery: RecoveryLoop;
  readonly #name = randomId();
  readonly #order = new LineOrder();
  readonly #clock = new RedisClock();
  readonly #bases: SessionBases;
  readonly #others: OtherTakers;
  #takes = 0;
  /** The last poll has found work, so it matters whether another process could take a retry. */
  #isBusy = false;
  /** Whether the connection is free, and the next poll is expected as soon as a job has been run. */
  #isBetweenPolls = false;

  /** The connection is the poller's alone, since it blocks. */
  constructor(
    connection: RedisConnection,
    services: Omit<JobServices, "freeConnection">,
    recovery: RecoveryLoop,
    others: OtherTakers,
  ) {
    this.#others = others;
    this.#connection = connection;
    this.#services = { ...services, freeConnection: () => (this.#isBetweenPolls ? connection : undefined) };
    this.#recovery = recovery;
    this.#bases = new SessionBases(connection);
  }

  async take(own: string[], options: PollOptions = {}): Promise<Job[]> {
    const unserved = this.#recovery.usage.actorProtocols
      .map(actorQueue)
      .filter((queue) => options.adopts?.(queue) && this.#others.noneTakes(queue));
    const queues = unserved.length > 0 ? [...own, ...unserved] : own;
    this.#recovery.notePoll(queues);
    this.#services.waker.notePoll(queues);
    this.#isBetweenPolls = false;
    const jobs = await this.#connection.tryOnce(() => this.#poll(queues, options));
    this.#isBetweenPolls = !options.handsOver;
    return jobs ?? [];
  }

  async #poll(queues: string[], options: PollOptions): Promise<Job[]> {
    const connection = this.#connection;
    const { lease, handsOver = false, isQuietOnly = false, ahead = 0, watched = [] } = options;
    if (this.#recovery.isUsageStale) await this.#recovery.readUsage(connection);
    const order = isQuietOnly ? "q" : this.#order.next();
    const askedAt = performance.now();
    const isAlone = this.#isBusy && queues.every((queue) => this.#others.noneTakes(queue));

    const takeOne = async (releases: boolean, wait?: () => Promise<unknown>) => {
      const token = `${this.#name}:${++this.#takes}:`;
      const lock = lease && { name: lease.lock, token: lease.token, isReleased: releases };
      const args = { token, lines: order, queues, watched, isAlone, lock };
      const taken = await (wait
        ? connection.scriptAfter<Taken>(wait, "queue/take", args)
        : connection.script<Taken>("queue/take", args));
      this.#isBusy = taken !== 0;
      if (taken === 1) await Promise.all([releases && lease?.release(), sleep(STEP_ASIDE_MS)]);
      if (typeof taken === "number") return [];
      if (releases) lease?.onReleased?.();
      return this.#open(token, askedAt, taken);
    };

    if (ahead > 0) {
      const takeAll = () => Array.from({ length: ahead }, (_, at) => takeOne(handsOver && at === ahead - 1));
      const takes = connection.inOneWrite(takeAll);
      // A job that was taken has its lease renewed, so it must reach the caller even if another take has failed.
      const jobs = (await Promise.allSettled(takes)).flatMap((each) => (each.status === "fulfilled" ? each.value : []));
      return jobs.length > 0 ? jobs : (await Promise.all(takes)).flat();
    }
    // Valkey never runs a command as long as a script's source behind a wait.
    if (isQuietOnly || !connection.hasSent("queue/take")) return takeOne(handsOver);
    const markers = [...queues, ...watched].map((queue) => connection.key(queue, "marker"));
    return takeOne(handsOver, () => connection.send("bzpopmin", [...markers, POLL_WAIT_MS / 1000]));
  }

  /** Gives the job, unless it has ended before its payload could be read. */
  async #open(token: string, askedAt: number, [header, ...fields]: Exclude<Taken, number>): Promise<Job[]> {
    const [queue = "", id = "", takes = "", hasMore, delayed] = header.toString().split(" ");
    const { payload: inline, now, ...rest } = parseJobFields(fields);
    const lease = { queue, id, token, takes, commits: 0 };
    const payload = inline ?? (await this.#download(lease, readPayload(this.#connection, queue, id)));
    if (!payload) return [];
    const contents = { queue, payload, progress: rest.progress };
    const bases = needsBases(contents) ? await this.#download(lease, this.#bases.read(contents)) : undefined;
    const data = Object.assign(rest, {
      queue,
      payload,
      bases,
      delayedMs: Number(delayed),
      worker: now ? this.#name : undefined,
      clockOffsetMs: now ? this.#clock.offsetAfter(now, askedAt) : 0,
    });
    this.#order.onTaken(data);
    const nextJobMs = hasMore === "1" ? this.#services.roundTrip.ms : 0;
    return [new RedisJob(this.#services, lease, data, this.#recovery, nextJobMs)];
  }

  /** On a slow link a download can outlast the lease. */
  #download<T>(lease: JobLease, reading: Promise<T>): Promise<T> {
    this.#services.leased.add(lease, { onLost() {} });
    return reading.finally(() => this.#services.leased.remove(lease));
  }
}
