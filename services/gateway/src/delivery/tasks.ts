import type { TaskOutcome } from "@halfsync/app";
import type { GatewayPort, TaskSignal } from "@halfsync/broker";
import { CallQueue } from "@halfsync/host/one-at-a-time";
import { FIRST_CREDIT_BYTES, type OwnEffect, parseTaskId, type TaskEnd, taskId } from "@halfsync/wire";
import type { Connection } from "../connection/connection.ts";
import { type PendingEnd, TaskEnds } from "./task-ends.ts";

const LARGEST_WINDOW_BYTES = 2 ** 20;
const SIGNALS_PER_CALL = 500;

interface RunningTask {
  number: number;
  /** How much it has sent, and how much it may send, in all. */
  sent: number;
  credit: number;
  /** The end of the previous task of this name, if its `onTaskEnd` had not committed when this one started. */
  follows: PendingEnd | undefined;
}

/**
 * The tasks of a gateway's connections. It writes their output, and gives them credit for more as their clients read it,
 * as TCP's receive window does. Being the one that writes, it also decides how each task has ended.
 */
export class Tasks {
  readonly #connections: ReadonlyMap<number, Connection>;
  readonly #budgetBytes: number;
  readonly #byConnection = new Map<Connection, Map<string, RunningTask>>();
  /** The connections whose tasks may need credit. */
  #due = new Set<Connection>();
  readonly #signals: CallQueue<TaskSignal>;
  readonly #ends = new TaskEnds();
  #count = 0;

  /** The windows of all tasks together stay within the budget, unless they are down to the smallest. */
  constructor(port: GatewayPort, connections: ReadonlyMap<number, Connection>, budgetBytes: number) {
    // Credit is given at the end of a turn, and must not wait for the end of the next.
    this.#signals = new CallQueue(
      (signals) => port.signalTasks(signals),
      SIGNALS_PER_CALL,
      () => {},
    );
    this.#connections = connections;
    this.#budgetBytes = budgetBytes;
  }

  /** Each task that runs, with the credit that it has been given. */
  get running(): Required<TaskSignal>[] {
    return [...this.#byConnection].flatMap(([{ served, id }, running]) =>
      Array.from(running.values(), ({ number, credit }) => ({ protocol: served.name, id: taskId(id, number), credit })),
    );
  }

  start(connection: Connection, name: string, number: number): void {
    if (connection.reason !== undefined) return this.#signal(connection, number);
    this.end(connection, name, "cancelled");
    const running = this.#byConnection.get(connection) ?? new Map<string, RunningTask>();
    this.#byConnection.set(
      connection,
      running.set(name, { number, sent: 0, credit: FIRST_CREDIT_BYTES, follows: this.#ends.lastOf(connection, name) }),
    );
    this.#count++;
  }

  write(connection: Connection, { name, number, sent, messages }: Extract<OwnEffect, { op: "output" }>): void {
    const running = this.#byConnection.get(connection);
    const task = running?.get(name);
    if (!running || task?.number !== number) return;
    task.sent = sent;
    connection.taskBytes = Math.max(connection.taskBytes, 2 * (this.#window * running.size + messages.bytes.length));
    this.#due.add(connection);
    // What a task sends to others uses its credit too, and is reported with no message.
    if (messages.marks.length === 0) return;
    if (task.follows?.held) task.follows.held.push(messages);
    else connection.send(messages, false);
  }

  /** Ends the task of that name, if it runs. An end that a task has `reported` applies only to that task. Its job is gone already. */
  end(connection: Connection, name: string, outcome: TaskOutcome, reported?: TaskEnd): void {
    const running = this.#byConnection.get(connection);
    const task = running?.get(name);
    if (!running || !task || task.number !== (reported ?? task).number) return;
    running.delete(name);
    if (running.size === 0) this.#byConnection.delete(connection);
    this.#count--;
    if (outcome === "cancelled") task.follows?.held?.splice(0);
    this.#ends.add(connection, name, task.number);
    const end: TaskEnd = { name, number: task.number, outcome, result: reported?.result };
    connection.raise("taskEnd", JSON.stringify(end));
  }

  /** As `end`, for a cancel from another connection or an actor, which knows nothing of the task's job. */
  cancel(connection: Connection, name: string): void {
    const task = this.#byConnection.get(connection)?.get(name);
    if (task) this.#signal(connection, task.number);
    this.end(connection, name, "cancelled");
  }

  /** The `onTaskEnd` of the task with this number has committed. */
  onEndHandled(connection: Connection, number: number): void {
    this.#ends.onHandled(connection, number);
    this.#due.add(connection);
  }

  /** The connection has ended. Its close brings `onTaskEnd` for these, as it would if this gateway had died. */
  stopAll(connection: Connection): void {
    const running = this.#byConnection.get(connection);
    if (!running) return;
    for (const { number } of running.values()) this.#signal(connection, number);
    this.#count -= running.size;
    this.#byConnection.delete(connection);
  }

  runsFor(connection: Connection): boolean {
    return this.#byConnection.has(connection);
  }

  /** The broker has no job for the task with this id. */
  fail(id: string): void {
    const task = this.#find(id);
    if (task) this.end(task.connection, task.name, "failed");
  }

  /** The broker has a job for the task with this id. */
  stopIfUnknown(protocol: string, id: string): void {
    if (!this.#find(id)) this.#signals.add({ protocol, id });
  }

  /** True if `flush` should be called. */
  onDrained(connection: Connection): boolean {
    return this.#count > 0 && this.#byConnection.has(connection) && Boolean(this.#due.add(connection));
  }

  /** Called once the sockets have been written. */
  flush(): void {
    if (this.#due.size === 0) return;
    const window = this.#window;
    for (const connection of this.#due) {
      if (connection.link.unsent > window / 2 || connection.hold) continue;
      for (const task of this.#byConnection.get(connection)?.values() ?? []) {
        if (task.follows?.held || task.credit - task.sent >= Math.min(window, task.credit) / 2) continue;
        task.credit = task.sent + window;
        this.#signal(connection, task.number, task.credit);
      }
    }
    this.#due = new Set();
  }

  #find(id: string): { connection: Connection; name: string } | undefined {
    const { connection: own, number } = parseTaskId(id);
    const connection = this.#connections.get(own);
    const [name] =
      (connection && this.#byConnection.get(connection))?.entries().find(([, task]) => task.number === number) ?? [];
    return connection && name !== undefined ? { connection, name } : undefined;
  }

  get #window(): number {
    return Math.floor(Math.max(FIRST_CREDIT_BYTES, Math.min(LARGEST_WINDOW_BYTES, this.#budgetBytes / this.#count)));
  }

  #signal({ served, id }: Connection, number: number, credit?: number): void {
    this.#signals.add({ protocol: served.name, id: taskId(id, number), credit });
  }
}
