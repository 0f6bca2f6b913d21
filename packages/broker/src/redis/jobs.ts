import type { Commit, Job, JobData } from "../broker.ts";
import type { ProgressField } from "../wire/progress.ts";
import { type Argument, type Link, pushList } from "./link.ts";
import { pushMail } from "./mail.ts";
import { Throttle } from "./throttle.ts";

export const JOB_LEASE_MS = 2000;
const RENEW_MS = 400;

/** The jobs that this process holds. It renews their leases together, and tells each job that has lost its own. */
export class HeldJobs {
  readonly link: Link;
  readonly throttle: Throttle;
  readonly #byToken = new Map<string, RedisJob>();
  readonly #timer = setInterval(() => void this.#renew(), RENEW_MS).unref();

  constructor(link: Link) {
    this.link = link;
    this.throttle = new Throttle(link);
  }

  hold(id: string, token: string, data: JobData): Job {
    const job = new RedisJob(this, [data.queue, id, token], data);
    this.#byToken.set(token, job);
    return job;
  }

  drop(token: string): void {
    this.#byToken.delete(token);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #renew(): Promise<void> {
    if (this.#byToken.size === 0) return;
    const args = pushList([JOB_LEASE_MS], [...this.#byToken.values()], (job) => job.lease);
    const lost = await this.link.attempt(() => this.link.script<Buffer[]>("renew", args));
    for (const token of lost ?? []) this.#byToken.get(String(token))?.lose();
  }
}

class RedisJob implements Job {
  readonly lease: readonly [queue: string, id: string, token: string];
  readonly data: JobData;
  onLost: (() => void) | undefined;
  readonly #held: HeldJobs;
  #commits = 0;
  #committing: Promise<boolean> | undefined;

  constructor(held: HeldJobs, lease: RedisJob["lease"], data: JobData) {
    this.#held = held;
    this.lease = lease;
    this.data = data;
  }

  commit(commit: Commit): Promise<boolean> {
    this.#committing = this.#commit(commit);
    return this.#committing;
  }

  async handBack(progress: ProgressField[] = []): Promise<void> {
    await this.#committing;
    const { link } = this.#held;
    const args = pushList([...this.lease], progress, (field) => field);
    this.#held.drop(this.lease[2]);
    await link.persist(() => link.script("hand-back", args));
  }

  lose(): void {
    this.#held.drop(this.lease[2]);
    this.onLost?.();
  }

  async #commit(commit: Commit): Promise<boolean> {
    const { link, throttle } = this.#held;
    const args = commitArguments([...this.lease, ++this.#commits], commit);
    // The last commit removes the lease, and a renewal right behind it must not take that for a loss.
    if (commit.isLast) this.onLost = undefined;
    const send = () => link.persist(() => link.script<number>("commit", args));
    const isApplied = (await throttle.pass(commit.gateway, commit.entry.length, send)) === 1;
    if (commit.isLast || !isApplied) this.lose();
    return isApplied;
  }
}

function commitArguments(args: Argument[], commit: Commit): Argument[] {
  args.push(Number(commit.isLast), commit.gateway, commit.batch, commit.entry);
  pushList(args, commit.progress, (field) => field);
  pushList(args, commit.records, (record) => record);
  pushMail(args, commit.mail);
  pushList(args, commit.answers, (answer) => answer);
  return pushList(args, commit.parked, ({ connection, sessionDigest, session, events }) =>
    pushList([connection, sessionDigest, session], events, ({ id, summary, payload }) => [id, summary, payload]),
  );
}
