import {
  type ActorRecipients,
  type Attempts,
  encodeMessage,
  type Protocol,
  protocolOf,
  type Target,
  type Task,
} from "@halfsync/app";
import { snapshot } from "@halfsync/app/snapshot";
import { HalfsyncError } from "@halfsync/errors";
import {
  checkMessageId,
  connectionId,
  decodeTaskProgress,
  encodeTaskProgress,
  encodeTaskStart,
  MessagesBuilder,
  NO_BYTES,
  type RunReport,
  type TaskEnd,
  type TaskProgress,
  type TaskStart,
  taskId,
} from "@halfsync/wire";
import type { Attempt } from "../attempts/attempt.ts";
import { EffectBuffer, type Encoded } from "../attempts/effect-buffer.ts";
import type { CommitDraft } from "../attempts/event-handler.ts";
import type { Poster } from "../attempts/post-buffer.ts";
import { type ParkedForm, SingleEvent } from "../attempts/single-event.ts";
import type { ThreadTools } from "../attempts/thread-tools.ts";
import { recipients } from "../conn/recipients.ts";
import type { LedgerView } from "../shares/ledger.ts";
import { decodeState, encodeState } from "../state/state.ts";
import { SendWindow } from "./send-window.ts";

/** What each message counts toward the credit besides its bytes, so that empty ones are paced too. */
const MESSAGE_BYTES = 16;
const NO_MESSAGES = new MessagesBuilder("", true);
const POSTER: Poster = { freedBytes: 0, overdraft: "none", canPauseFor: () => false };

type Ending = Pick<TaskEnd, "outcome" | "result">;

/** One task: a run of a single event, which commits as it goes. What it has sent stands, even if the attempt then fails. */
export class TaskRun extends SingleEvent<Ending> {
  readonly callbackName: string;
  readonly connectionId: string;
  readonly policy: Attempts;
  readonly window: SendWindow;
  readonly effects: EffectBuffer;
  /** Asks for a commit. */
  onOutput = () => {};
  readonly #start: TaskStart;
  readonly #protocol: Protocol;
  /** As of the last `send`. */
  readonly #progress: TaskProgress;

  constructor(tools: ThreadTools, start: TaskStart, progress: Buffer, credit: number, isReplay: boolean) {
    const connection = connectionId(start.gateway, start.connection);
    const id = taskId(connection, start.number);
    super(tools, { id, protocol: start.protocol, kind: "task", receivedAt: start.at, isReplay, trace: start.trace });
    this.callbackName = `tasks.${start.name}`;
    this.connectionId = connection;
    this.sessionBytes = progress;
    this.effects = new EffectBuffer(tools);
    this.#start = start;
    this.#protocol = protocolOf(tools.app, start.protocol);
    this.#progress = decodeTaskProgress(progress);
    this.policy = {
      retry: this.#protocol.retry?.bind(this.#protocol),
      timeoutMs: this.#protocol.taskTimeoutMs ?? Infinity,
    };
    // The gateway has forgotten a task that is replayed, so its messages go as those of any other sender.
    this.window = new SendWindow(isReplay ? Infinity : credit);
  }

  protected get outputBytes(): number {
    return this.effects.bytes;
  }

  invoke(attempt: Attempt): unknown {
    const { name, input } = this.#start;
    const { tasks = {}, codec } = this.#protocol;
    const run = Object.hasOwn(tasks, name) ? tasks[name] : undefined;
    if (!run)
      throw new HalfsyncError(
        "HS_BAD_APP",
        `This worker's ${this.protocolName} has no task ${name}. Deploy the release that has.`,
      );
    const { state, sent } = this.#progress;
    const task: Task = {
      id: this.id,
      connection: this.connectionId,
      attempt: attempt.number,
      signal: attempt.signal,
      log: this.frame(attempt).log,
      state: state.length > 0 ? (decodeState(state) as Task["state"]) : {},
      send: (message, options) =>
        this.#send(attempt, task, encodeMessage(codec, message), codec.terminator, checkMessageId(options?.id)),
      write: (bytes) => this.#send(attempt, task, Buffer.from(bytes), ""),
      to: (target: Target) => this.#recipients(attempt, task, target),
    };
    const call = () => run.call(tasks, task, decodeState(input));
    // Otherwise each new attempt would send one more message to a client that reads nothing.
    return this.window.allows(sent) ? call() : this.window.wait(sent, attempt.signal, true).then(call);
  }

  prepare(_attempt: Attempt, result: unknown): Ending {
    if (result === undefined || !this.#protocol.onTaskEnd) return { outcome: "done" };
    const encoded = encodeState(snapshot(result, "What the task returned")).toString("base64");
    this.tools.ledger.checkOutput(encoded.length, false);
    return { outcome: "done", result: encoded };
  }

  apply(ending: Ending): void {
    const { name, number } = this.#start;
    if (!this.isReplay) this.effects.append({ op: "endTask", name, number, ...ending }, ending.result?.length);
    this.isFinished = true;
    this.window.release();
  }

  undo(): "failed" {
    return "failed";
  }

  report(draft: CommitDraft): RunReport<MessagesBuilder> {
    const effects = this.effects.take(draft);
    this.sessionBytes = encodeTaskProgress(this.#progress);
    this.parked?.addTo(draft);
    this.window.onReported(this.#progress.sent);
    return {
      connection: this.isReplay ? 0 : this.#start.connection,
      reached: 0,
      isFinished: false,
      session: NO_BYTES,
      effects,
    };
  }

  protected parkedForm(): ParkedForm {
    const payload = encodeTaskStart({ ...this.#start, progress: NO_BYTES });
    return { connection: this.id, number: 0, payload, session: encodeTaskProgress(this.#progress) };
  }

  protected onParked(): void {
    this.apply({ outcome: "failed" });
  }

  #send(attempt: Attempt, task: Task, message: Encoded, terminator: string, id?: string): Promise<void> {
    if (!this.isReplay) {
      return this.#commit(
        attempt,
        task,
        new MessagesBuilder(terminator, true).add(message, id),
        Buffer.byteLength(message),
      );
    }
    const to = { protocol: this.protocolName, connections: [this.connectionId] };
    this.effects.stageSend(to, message, terminator, { id });
    return this.#commit(attempt, task);
  }

  #recipients(attempt: Attempt, task: Task, target: Target): ActorRecipients<unknown, unknown, Promise<void>> {
    const { send, close, cancelTask, post, deliver, cancel } = recipients(
      this,
      attempt,
      target,
      this.id,
      this.connectionId,
    );
    const committing =
      <Args extends unknown[]>(stage: (...args: Args) => void) =>
      (...args: Args) => {
        attempt.signal.throwIfAborted();
        stage(...args);
        return this.#commit(attempt, task);
      };
    return {
      send: committing(send),
      close: committing(close),
      cancelTask: committing(cancelTask),
      post: committing(post),
      deliver: committing(deliver),
      cancel: committing(cancel),
    };
  }

  /**
   * Commits what is staged and the connection's own `messages`, with the state as it is now. A mistake throws at once,
   * so that it fails the attempt even if the promise is not awaited.
   */
  #commit(attempt: Attempt, task: Task, messages = NO_MESSAGES, messageBytes = 0): Promise<void> {
    let state: Buffer;
    try {
      state = this.#prepareCommit(attempt, task, messageBytes);
    } catch (error) {
      this.effects.discard();
      throw error;
    }
    this.#applyCommit(state, messages, messageBytes);
    return this.window.wait(this.#progress.sent, attempt.signal);
  }

  /** Throws unless the next commit may be made, and changes nothing. Returns the state that it stores. */
  #prepareCommit(attempt: Attempt, task: Task, messageBytes: number): Buffer {
    attempt.signal.throwIfAborted();
    attempt.assertOpen();
    const ledger: LedgerView = this.tools.ledger;
    const state = encodeState(snapshot(task.state, "task.state"));
    const growth = state.length - this.#progress.state.length;
    this.window.assertAwaited(this.#progress.sent);
    ledger.checkOutput(messageBytes, false);
    const fullPart = this.effects.check(ledger, "large", POSTER);
    // A task has no later frames that could wait for a full inbox, so it is retried instead.
    if (fullPart) ledger.checkActorPart(fullPart);
    if (growth > 0) ledger.checkPosts(this.protocolName, state.length, growth, "small");
    return state;
  }

  #applyCommit(state: Buffer, messages: MessagesBuilder, messageBytes: number): void {
    const { effects } = this;
    const { ledger } = this.tools;
    const progress = this.#progress;
    ledger.add("posts", this.protocolName, state.length - progress.state.length);
    progress.state = state;
    const bytesBefore = effects.bytes;
    effects.keep(ledger);
    progress.sent += MESSAGE_BYTES + messageBytes + effects.bytes - bytesBefore;
    const { name, number } = this.#start;
    if (!this.isReplay)
      effects.append({ op: "output", name, number, sent: progress.sent, messages }, MESSAGE_BYTES + messageBytes);
    this.onOutput();
  }
}
