import type { TaskChange } from "@halfsync/broker";
import {
  type BatchHeader,
  encodeTaskStart,
  eventSegment,
  NO_BYTES,
  type Segment,
  type TaskEnd,
  taskId,
} from "@halfsync/wire";
import { JOB_BYTES } from "@halfsync/wire/limits";
import type { TaskRequest } from "../attempts/attempt.ts";
import type { EffectBuffer } from "../attempts/effect-buffer.ts";
import type { Ledger, LedgerView } from "../shares/ledger.ts";
import type { OpenSession } from "../state/session.ts";

interface TaskOwner {
  readonly id: string;
  readonly session: OpenSession;
  readonly effects: EffectBuffer;
}

/** Throws unless the queues have room for the tasks to start. */
export function checkTasks(ledger: LedgerView, protocol: string, requests: readonly TaskRequest[]): void {
  let total = 0;
  for (const { input } of requests) {
    if (!input) continue;
    total += JOB_BYTES + input.length;
    ledger.checkPosts(protocol, input.length, total, "large");
  }
}

/**
 * Starts and cancels one connection's tasks, in the same commit as the callback that asked. The session lists each task
 * until its `onTaskEnd` has run, so that runs once, even if the gateway dies.
 */
export class ConnectionTasks {
  /** The size of the inputs that are not yet reported. */
  bytes = 0;
  readonly #owner: TaskOwner;
  readonly #header: BatchHeader;
  readonly #number: number;
  readonly #ledger: Ledger;
  #changes: TaskChange[] = [];

  constructor(owner: TaskOwner, header: BatchHeader, number: number, ledger: Ledger) {
    this.#owner = owner;
    this.#header = header;
    this.#number = number;
    this.#ledger = ledger;
  }

  keep(requests: TaskRequest[], at: number): void {
    const { id, session, effects } = this.#owner;
    const { gateway, protocol } = this.#header;
    for (const { name, input, trace } of requests) {
      const { last = 0, open = [] } = session.fields.tasks ?? {};
      const running = open.findLast((task) => task.name === name);
      if (running) this.#stop(running.number);
      if (!input) {
        effects.append({ op: "cancelTask", name });
        continue;
      }
      const number = last + 1;
      const payload = encodeTaskStart({
        gateway,
        connection: this.#number,
        protocol,
        name,
        number,
        at,
        input,
        progress: NO_BYTES,
        trace,
      });
      session.update({ tasks: { last: number, open: [...open, { name, number }] } });
      effects.append({ op: "startTask", name, number });
      this.#changes.push([protocol, taskId(id, number), payload]);
      this.#ledger.add("posts", protocol, JOB_BYTES + payload.length);
      this.bytes += payload.length;
    }
  }

  isOpen({ number }: TaskEnd): boolean {
    return this.#owner.session.fields.tasks?.open.some((task) => task.number === number) === true;
  }

  /** At the close: stops the next task that is still open, and returns the event for its end. */
  stopNext(at: number): Segment | undefined {
    const task = this.#owner.session.fields.tasks?.open[0];
    if (!task) return undefined;
    this.#stop(task.number);
    return eventSegment("taskEnd", at, JSON.stringify({ ...task, outcome: "cancelled" } satisfies TaskEnd));
  }

  /** Its `onTaskEnd` has run, or is parked. */
  onEnded({ number, outcome }: TaskEnd): void {
    const { session, effects } = this.#owner;
    // The signal that cancelled it may have been lost.
    if (outcome === "cancelled") this.#stop(number);
    effects.append({ op: "taskEndHandled", number });
    const { tasks } = session.fields;
    if (tasks) session.update({ tasks: { ...tasks, open: tasks.open.filter((task) => task.number !== number) } });
  }

  takeInto(changes: TaskChange[]): void {
    for (const change of this.#changes) changes.push(change);
    this.#changes = [];
    this.bytes = 0;
  }

  #stop(number: number): void {
    this.#changes.push([this.#header.protocol, taskId(this.#owner.id, number)]);
  }
}
