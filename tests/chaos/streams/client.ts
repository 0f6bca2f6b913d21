import { connectLines } from "../line-socket.ts";

/** One connection of a follower. It runs one task at a time, and checks that task's tokens. */
export class StreamClient {
  /** Its gateway was disrupted, so it may be dropped. */
  isExcused = false;
  hasEnded = false;
  hasJoined = false;
  /** The task that has not yet ended. */
  task;
  #socket;
  #follower;
  #checker;

  constructor(port, follower, checker) {
    this.#follower = follower;
    this.#checker = checker;
    this.#socket = connectLines(
      port,
      (line) => this.hasEnded || this.#onMessage(...JSON.parse(line)),
      () => this.#onEnd(),
    );
  }

  send(...request) {
    this.#socket.write(`${JSON.stringify(request)}\n`);
  }

  startTask(tokens) {
    this.task = { tokens, received: 0, attempt: 1, mayBeCancelled: false, isCancelled: false };
    this.send("start", tokens);
  }

  cancelTask() {
    this.task.mayBeCancelled = true;
    this.send("cancel");
  }

  /** Drops the connection, with whatever is on its way. */
  destroy() {
    this.hasEnded = true;
    this.#socket.removeAllListeners("close").destroy();
  }

  #onMessage(kind, value, attempt) {
    if (kind === "news") this.#follower.onNews(value);
    if (kind === "gap") this.#follower.onGap();
    if (kind === "token") this.#onToken(value, attempt);
    if (kind === "ended") this.#onTaskEnd(value);
    if (kind === "did" && value === "follow") this.hasJoined = true;
    // The cancel may have been meant for the task before, but then that is answered before this one starts.
    if (kind === "did" && this.task) this.task.isCancelled = value === "cancel";
  }

  #onToken(number, attempt) {
    const { task } = this;
    if (!task || task.isCancelled) return this.#checker.breach("task", `token ${number} came after its task's end`);
    if (number !== task.received + 1) this.#checker.breach("task", `token ${number} came after ${task.received}`);
    if (attempt !== task.attempt) this.#checker.count("taskRestarts");
    Object.assign(task, { received: number, attempt });
    this.#checker.count("tokens");
  }

  #onTaskEnd(outcome) {
    const { task } = this;
    this.task = undefined;
    if (!task) return this.#checker.breach("task", `a task ended twice, as ${outcome}`);
    const isCancelled = outcome === "cancelled" && (task.mayBeCancelled || this.isExcused);
    if (!isCancelled && !(outcome === "done" && task.received === task.tokens)) {
      this.#checker.breach("task", `a task ended as ${outcome} after ${task.received} of ${task.tokens} tokens`);
    }
    this.#checker.count("tasks");
  }

  #onEnd() {
    this.hasEnded = true;
    if (!this.isExcused) this.#checker.breach("disposable", "a follower was dropped");
  }
}
