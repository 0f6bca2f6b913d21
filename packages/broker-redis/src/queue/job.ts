import { type Commit, callBytes, type Job, type JobData, type Usage } from "@halfsync/broker";
import { isTaskQueue, type ProgressField } from "@halfsync/wire";
import type { ActorWaker } from "../actors/waker.ts";
import type { RedisConnection } from "../connection/connection.ts";
import type { CommitThrottle, Delivery } from "../delivery/commit-throttle.ts";
import type { RunningTasks } from "../tasks/running-tasks.ts";
import { memoryCheck } from "../usage/memory.ts";
import { type CommitArguments, commitArguments, deliveryOf } from "./commit-arguments.ts";
import type { JobLease, LeasedJobs } from "./leased-jobs.ts";
import type { RoundTrip } from "./round-trip.ts";

/** A commit up to this size does not hold up a poll behind it. */
const SMALL_COMMIT_BYTES = 2 ** 16;
/** Past this delay, a poll's quarter of a second does not matter. */
const LONGEST_WAKE_MS = 3000;

/** What the jobs of one process share. */
export interface JobServices {
  /** Carries commits, which can be large. */
  readonly data: RedisConnection;
  /** Carries only small commands, so that none waits behind an upload. */
  readonly control: RedisConnection;
  /** The poller's connection while it is free. A commit there shares a write with the poll that follows it. */
  freeConnection(): RedisConnection | undefined;
  readonly roundTrip: RoundTrip;
  readonly leased: LeasedJobs;
  readonly throttle: CommitThrottle;
  readonly waker: ActorWaker;
  readonly tasks: RunningTasks;
  /** A commit was refused, so the usage that jobs are given is out of date. */
  onShareFull(): Promise<void>;
}

/** A job that this process has a lease on. */
export class RedisJob implements Job {
  readonly data: JobData;
  readonly nextJobMs: number;
  onLost: Job["onLost"];
  onCredit: Job["onCredit"];
  readonly #services: JobServices;
  readonly #lease: JobLease;
  readonly #isTask: boolean;
  readonly #view: { readonly usage: Usage };
  #credit = 0;
  #committing: Promise<boolean> | undefined;

  constructor(
    services: JobServices,
    lease: JobLease,
    data: JobData,
    view: { readonly usage: Usage },
    nextJobMs: number,
  ) {
    this.#services = services;
    this.#lease = lease;
    this.data = data;
    this.#view = view;
    this.nextJobMs = nextJobMs;
    this.#isTask = isTaskQueue(data.queue);
    services.leased.add(lease, { onLost: () => this.#lose(), onCredit: (credit) => this.#grant(credit) });
    if (this.#isTask) services.tasks.follow(lease.token);
  }

  get usage(): Usage {
    return this.#view.usage;
  }

  /** A batch's id is its gateway's, a dash and a number. A job that its queue numbered has no dash, and so no gateway. */
  get gateway(): string {
    const { id } = this.#lease;
    return id.slice(0, Math.max(0, id.indexOf("-")));
  }

  commit(commit: Commit): Promise<boolean> {
    this.#committing = this.#commit(commit);
    return this.#committing;
  }

  async handBack(progress: ProgressField[] = [], delayMs = 0): Promise<void> {
    await this.#committing;
    await this.#handBack(progress, delayMs);
  }

  /** BullMQ counts in `ats` how often a job has been taken. */
  watchDeferral(): () => Promise<boolean> {
    const { control } = this.#services;
    const { queue, id, takes } = this.#lease;
    return async () => (await control.client.hget(control.key(queue, id), "ats").catch(() => takes)) === takes;
  }

  /** A callback waits for the record, so that is tried once. Its removal clears an event of suspicion, so it must arrive. */
  async setSuspect(thread: string, event: string | undefined): Promise<void> {
    const { control } = this.#services;
    const send = () => control.script("queue/suspect", { lease: this.#lease, thread, event });
    if (event === undefined) await control.retry(send);
    else await send().catch(() => {});
  }

  async #commit(commit: Commit): Promise<boolean> {
    const { tasks, throttle } = this.#services;
    const delivery = deliveryOf(commit);
    const args = commitArguments(commit, delivery, {
      lease: this.#lease,
      number: this.#lease.commits + 1,
      payloadBytes: this.data.payload.length,
      capacity: this.usage.capacity,
    });
    // The last commit ends the lease, and a renewal right behind it must not take that for a loss.
    if (commit.isLast) this.onLost = undefined;
    const sendNow = () => this.#send(args, delivery);
    const send = this.#isTask ? () => tasks.inTurn(sendNow) : sendNow;
    const outcome = await throttle.send(
      delivery,
      delivery.bytes > callBytes(this.usage) ? () => throttle.alone(send) : send,
    );
    if (outcome === "full") {
      // Other workers filled the share first. With the usage read again, only the attempts that would grow it fail.
      await this.#services.onShareFull();
      await this.#handBack([], 0);
    }
    if (outcome === "applied") this.#lease.commits++;
    if (commit.isLast) this.#release();
    if (outcome !== "applied") this.#lose();
    else if (commit.deferral) this.#wakeAfter(commit.deferral.delayMs);
    if (outcome === "applied" && commit.actors) this.#services.waker.expect(commit.actors.wakeInMs);
    return outcome === "applied";
  }

  async #handBack(progress: ProgressField[], delayMs: number): Promise<void> {
    const { control } = this.#services;
    const args = { lease: this.#lease, delayMs, progress };
    this.#release();
    await control.retry(() => control.script("queue/hand-back", args));
    if (delayMs > 0) this.#wakeAfter(delayMs);
  }

  /** Sends a commit until Redis has answered. */
  async #send(args: CommitArguments, { bytes, isChecked }: Delivery): Promise<Buffer | undefined> {
    const { data, freeConnection, roundTrip } = this.#services;
    const sentAt = performance.now();
    const outcome = await data.retry(() => {
      if (isChecked) {
        return memoryCheck(data, bytes).then((memory) => data.script<Buffer>("queue/commit", { ...args, memory }));
      }
      const free = args.isLast && bytes < SMALL_COMMIT_BYTES ? freeConnection() : undefined;
      if (!free?.isConnected) return data.script<Buffer>("queue/commit", args);
      free.gatherWrites();
      return free.script<Buffer>("queue/commit", args);
    });
    roundTrip.observe(performance.now() - sentAt);
    return outcome;
  }

  #release(): void {
    this.#services.leased.remove(this.#lease);
  }

  #grant(credit: number): void {
    if (credit <= this.#credit || !this.onCredit) return;
    this.#credit = credit;
    this.onCredit(credit);
  }

  /** A task's commit or renewal can find it gone before its signal has come, so no loss of a task counts as a lost lease. */
  #lose(): void {
    this.#release();
    this.onLost?.(this.#isTask ? "stopped" : undefined);
  }

  /** Wakes a waiting worker when the job is due. Without this, the next poll would still find it. */
  #wakeAfter(delayMs: number): void {
    const { control } = this.#services;
    const marker = control.key(this.#lease.queue, "marker");
    const wake = () => void control.client.zadd(marker, 0, "0").catch(() => {});
    if (delayMs < LONGEST_WAKE_MS) setTimeout(wake, delayMs + 2).unref();
  }
}
