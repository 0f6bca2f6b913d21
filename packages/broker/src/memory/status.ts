import { byName, type LockStatus, type Member, type Status, type Summary } from "@halfsync/status";
import { COMPLETION_QUEUE, LEVEL, randomId } from "@halfsync/wire";
import { sharesOf, type Usage } from "../shares.ts";
import type { MemoryActors } from "./actors/index.ts";
import type { MemoryLock } from "./lock.ts";
import type { Queued, Queues } from "./queues.ts";

/** The status of a deployment that is one process. */
export class MemoryStatus {
  readonly #id = randomId();
  readonly #queues: Queues;
  readonly #locks: ReadonlyMap<string, MemoryLock>;
  #summary: Summary | undefined;

  constructor(queues: Queues, locks: ReadonlyMap<string, MemoryLock>) {
    this.#queues = queues;
    this.#locks = locks;
  }

  announce(summary: Summary | undefined): void {
    this.#summary = summary;
  }

  get members(): Member[] {
    return this.#summary ? [{ id: this.#id, level: LEVEL, ...this.#summary, silentMs: 0 }] : [];
  }

  read(parked: number, usage: Usage, actors: MemoryActors): Status {
    const { quiet, backlog, delayed, active } = this.#queues;
    const { members } = this;
    const names = new Set([
      COMPLETION_QUEUE,
      ...quiet.keys(),
      ...backlog.keys(),
      ...members.flatMap(({ fills }) => fills),
    ]);
    const [taken, retrying] = [active, delayed].map((jobs) => Map.groupBy(jobs, ({ data }) => data.queue));
    const age = (jobs: Queued[] = []) => (jobs[0] ? Date.now() - jobs[0].at : 0);
    const queues = [...names].map((name) => ({
      name,
      waiting: (quiet.get(name)?.length ?? 0) + (backlog.get(name)?.length ?? 0),
      active: taken?.get(name)?.length ?? 0,
      delayed: retrying?.get(name)?.length ?? 0,
      oldestWaitingMs: Math.max(age(quiet.get(name)), age(backlog.get(name))),
      oldestActiveMs: age(taken?.get(name)),
      isPaused: false,
    }));
    const [leader, completer] = [this.#lock("leader"), this.#lock("completer")];
    return {
      members,
      queues: queues.sort(byName),
      leader,
      completer,
      parked,
      shares: sharesOf(usage),
      redis: null,
      actors: actors.status(usage, this.#summary?.actorProtocols ?? []),
    };
  }

  #lock(name: string): LockStatus {
    const lock = this.#locks.get(name);
    return { holder: lock?.isHeld ? this.#id : null, turns: lock?.turns ?? 0 };
  }
}
