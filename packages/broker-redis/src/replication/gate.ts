// The output gate: nothing that Redis has said is passed on until every replica that is in step has all that led to it.
//
// 1. Redis answers a command, on some connection.
// 2. The same connection makes a tiny write and calls WAIT, which then covers every earlier write of any client.
// 3. If too few replicas answer, the gate goes on asking for a few seconds. It then checks that this is still the primary,
//    and takes the silent ones off the roster.
// 4. If the connection breaks meanwhile, the answer is discarded, and the caller asks whichever server it reaches next.
import { toError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import { sleep } from "@halfsync/host/clock";
import { CallQueue } from "@halfsync/host/one-at-a-time";
import { isDenial } from "../connection/info.ts";
import {
  parseReplication,
  REPLICA_WAIT_MS,
  type Replication,
  type Roster,
  updated,
  withoutLaggards,
} from "./replicas.ts";
import { readRoster, renewRoster, type Sender, storeRoster } from "./roster.ts";

/** Output passes on a look at the replicas that is no older than this. So a new replica is waited for within this time. */
const LOOK_MS = 1000;
/** One `WAIT`. It blocks its connection, so it is short, and is repeated. */
const WAIT_MS = 200;
/** A replica that was left behind is in step again once it has all that the primary had at most this long ago. */
const CAUGHT_UP_MS = 3000;

/** What the gate needs of its connection. */
export interface GatedConnection extends Sender {
  /** Counts the sockets that it has had. */
  readonly connects: number;
  inOneWrite<T>(sending: () => T): T;
  reset(why: string): void;
}

/** Asks anew where the primary is. If its history of writes is not this one, it moves the whole process there and says so. */
export type FollowPrimary = (history: string) => Promise<boolean>;

/** One connection's gate. With no replica it lets everything pass at once. */
export class OutputGate {
  readonly #redis: GatedConnection;
  readonly #log: Log;
  readonly #followPrimary: FollowPrimary | undefined;
  /** Callers that come during one confirmation share the next. */
  readonly #waiting = new CallQueue<PromiseWithResolvers<void>>(
    (callers) => {
      const confirming = this.#confirm();
      for (const { resolve } of callers) resolve(confirming);
      return confirming.catch(() => {});
    },
    Infinity,
    () => {},
  );
  /** How many replicas must answer, as of the last look. */
  #needed = 0;
  #looked = { at: -Infinity, connects: 0 };
  #recent = { at: -Infinity, offset: 0 };

  constructor(redis: GatedConnection, log: Log, followPrimary?: FollowPrimary) {
    this.#redis = redis;
    this.#log = log;
    this.#followPrimary = followPrimary;
  }

  /** Runs an action on this connection, and gives its result once a failover can no longer undo it. If it rejects, repeat it. */
  async hold<T>(action: () => Promise<T>): Promise<T> {
    const { connects } = this.#redis;
    const result = await action();
    await this.#pass(connects, 0);
    return result;
  }

  /**
   * As `hold`, for commands that are all sent at once. The `WAIT` goes in the same write, so Redis begins it the moment
   * that a blocking read ends, and it costs no round trip to this process.
   */
  async holdPipelined<T>(send: () => Promise<T>): Promise<T> {
    const { connects } = this.#redis;
    const sendAll = () => Promise.all([send(), this.#needed > 0 ? this.#askReplicas() : 0]);
    const [result, answered] = await this.#redis.inOneWrite(sendAll);
    await this.#pass(connects, answered);
    return result;
  }

  get #isLookDue(): boolean {
    return this.#looked.connects !== this.#redis.connects || performance.now() - this.#looked.at >= LOOK_MS;
  }

  async #pass(connects: number, answered: number): Promise<void> {
    if (answered >= this.#needed && !this.#isLookDue && connects === this.#redis.connects) return;
    const caller = Promise.withResolvers<void>();
    this.#waiting.add(caller);
    await caller.promise;
    this.#checkUnbroken(connects);
  }

  /** What one server has confirmed says nothing about what another has answered. */
  #checkUnbroken(connects: number): void {
    if (connects !== this.#redis.connects) throw new Error("the connection broke before the replicas had answered");
  }

  /** Resolves once the replicas have all that the primary has now, or are no longer waited for. */
  async #confirm(): Promise<void> {
    const { connects } = this.#redis;
    if (this.#isLookDue) await this.#look();
    let offset: number | undefined;
    for (let waitedMs = 0; this.#needed > 0; ) {
      const askedAt = performance.now();
      if ((await this.#askReplicas()) >= this.#needed) return;
      // Each WAIT is for a newer write, so a replica that is always further behind than one WAIT shows only in its offset.
      const { now, roster } = await this.#look();
      this.#checkUnbroken(connects);
      const wanted = offset ?? now.offset;
      if (now.following.filter((each) => each.offset >= wanted).length >= this.#needed) return;
      if (waitedMs >= REPLICA_WAIT_MS) return this.#goOn(withoutLaggards(roster, now, wanted, Date.now()));
      offset = wanted;
      await sleep(Math.max(0, askedAt + WAIT_MS - performance.now()));
      // Time in which this process or Redis was frozen says nothing about a replica.
      waitedMs += Math.min(performance.now() - askedAt, 4 * WAIT_MS);
    }
  }

  /** How many replicas have all that the primary has now. It is 0 if Redis takes no write, since `WAIT` then proves nothing. */
  async #askReplicas(): Promise<number> {
    const redis = this.#redis;
    const [renewal, wait] = await redis.inOneWrite(() =>
      Promise.allSettled([renewRoster(redis), redis.send<number>("wait", [this.#needed, WAIT_MS])]),
    );
    if (wait.status === "fulfilled") return renewal.status === "fulfilled" && renewal.value ? wait.value : 0;
    // The log at the start and the status both say that nothing can be held here.
    if (isDenial(toError(wait.reason))) this.#needed = 0;
    return 0;
  }

  async #look(): Promise<{ now: Replication; roster: Roster | undefined }> {
    const redis = this.#redis;
    const looked = { at: performance.now(), connects: redis.connects };
    const now = parseReplication(String(await redis.send<Buffer>("info", ["replication"])));
    if (!now.isPrimary) {
      redis.reset("it is a replica");
      throw new Error("READONLY");
    }
    let roster: Roster | undefined;
    if (now.hasBacklog || now.connected > 0) {
      const stored = await readRoster(redis);
      const isRecent = looked.at - this.#recent.at <= CAUGHT_UP_MS;
      roster = updated(stored, now, isRecent ? this.#recent.offset : Infinity, Date.now());
      if (!isRecent) this.#recent = { at: looked.at, offset: now.offset };
      if (roster.expected > 0 && JSON.stringify(roster) !== JSON.stringify(stored)) await this.#store(roster);
    }
    this.#needed = roster?.inStep ?? 0;
    this.#looked = looked;
    return { now, roster };
  }

  async #goOn(roster: Roster): Promise<void> {
    if (await this.#followPrimary?.(roster.history)) throw new Error("this Redis is no longer the primary");
    this.#log.warn(
      { inStep: roster.inStep, expected: roster.expected },
      "a replica of Redis is missing or behind; going on without it, so a failover to it would undo what was answered",
    );
    await this.#store(roster);
    this.#needed = roster.inStep;
  }

  /** An operator must be able to read while Redis refuses writes. The next look tries again. */
  #store(roster: Roster): Promise<void> {
    return storeRoster(this.#redis, roster).catch(() => {});
  }
}
