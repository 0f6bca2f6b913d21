import type { Broker, Job, Lease } from "@halfsync/broker";
import type { Host, Service } from "@halfsync/host";
import type { Runner } from "@halfsync/runner";
import { takersOf } from "@halfsync/status";
import { COMPLETION_QUEUE } from "@halfsync/wire";

/** Input comes first, but at every so many polls completions do, so that they never starve. */
const POLLS_PER_COMPLETION = 8;
/** How often a member looks at what the others take. */
const LOOK_MS = 1000;

export interface Member extends Service {
  isLeader(): boolean;
  /** How often it has become the leader. */
  readonly promotions: number;
  /** Time spent as a follower, asleep on the lock, and as the leader, polling. */
  readonly waitedMs: { follower: number; leader: number };
}

/** One member of a Leader/Follower group. */
export function startMember(host: Pick<Host, "stopping">, broker: Broker, runner: Runner): Member {
  const lock = broker.lock("leader");
  const poller = broker.poller();
  let leadership: Lease | undefined;
  let pollsUntilCompletion = 0;
  /** The queues that only other members take. Work in one of them ends this member's wait, and its turn as leader. */
  let othersQueues: string[] = [];
  let lookedAt = -Infinity;

  async function cycle(): Promise<void> {
    while (await runner.room()) {
      leadership = await timed("follower", lock.acquire(host.stopping));
      if (!leadership) return;
      member.promotions++;
      const jobs = await timed("leader", lead(leadership));
      const promoted = leadership.release();
      runner.acceptPolled(jobs);
      await promoted;
    }
  }

  /** Takes input, else a completion, else waits for either, for as long as this member leads and has room. */
  async function lead(lease: Lease): Promise<Job[]> {
    while ((await lease.keep()) && runner.hasRoom()) {
      if (performance.now() - lookedAt >= LOOK_MS) void lookAtOthers();
      const { input, hasRoomForCompletions, isQuietOnly, ahead, adopts } = runner.nextPoll();
      const completions = hasRoomForCompletions ? [COMPLETION_QUEUE] : [];
      const isCompletionDue = --pollsUntilCompletion < 0;
      const queues = isCompletionDue ? [...completions, ...input] : [...input, ...completions];
      const jobs = await poller.take(queues, {
        lease,
        handsOver: true,
        isQuietOnly,
        ahead,
        adopts,
        watched: othersQueues,
      });
      // Each batch can make a job of completions, so while those are waiting they get every second turn.
      if (isCompletionDue)
        pollsUntilCompletion = jobs[0]?.data.queue === COMPLETION_QUEUE ? 1 : POLLS_PER_COMPLETION - 1;
      if (jobs.length > 0 || isQuietOnly || ahead > 0 || (await shouldHandOver(queues))) return jobs;
    }
    return [];
  }

  /** Work may wait that a follower should do, in a queue that this member does not take or has no room for. */
  async function shouldHandOver(polled: string[]): Promise<boolean> {
    const unpolled = [...ownQueues(), ...othersQueues].filter((name) => !polled.includes(name));
    if (unpolled.length === 0) return false;
    const { queues = [] } = (await broker.status().catch(() => undefined)) ?? {};
    return queues.some(
      ({ name, waiting, active, delayed }) => unpolled.includes(name) && waiting + active + delayed > 0,
    );
  }

  async function lookAtOthers(): Promise<void> {
    lookedAt = performance.now();
    const members = await broker.members().catch(() => undefined);
    if (!members) return;
    const own = ownQueues();
    const taken = new Set(members.flatMap(({ takes }) => takes));
    othersQueues = [...taken].filter((name) => !own.includes(name) && takersOf({ members }, name).length > 0);
  }

  function ownQueues(): string[] {
    return [COMPLETION_QUEUE, ...runner.queues];
  }

  async function timed<T>(role: "follower" | "leader", waiting: Promise<T>): Promise<T> {
    const since = performance.now();
    const result = await waiting;
    member.waitedMs[role] += performance.now() - since;
    return result;
  }

  const member = {
    ready: () => broker.isConnected,
    isLeader: () => leadership?.isHeld ?? false,
    promotions: 0,
    waitedMs: { follower: 0, leader: 0 },
    done: cycle(),
  };
  return member;
}
