import type { Completion, Frame } from "@halfsync/app";
import { NO_BYTES, type ParcelBuilder, type ReceiptHeader, type RunReport, readCompletion } from "@halfsync/broker";
import { Attempt, EventFrame } from "./attempt.ts";
import type { OpenJob } from "./job.ts";
import { park } from "./parking.ts";
import { recipients } from "./recipients.ts";
import { Run } from "./run.ts";
import type { Turnstile } from "./turnstile.ts";

/** One completion. Each is a run of its own, so that one which waits to be retried holds up no other. */
export class CompletionRun extends Run {
  readonly id: string;
  readonly protocolName: string;
  readonly user = undefined;
  protected readonly sessionBytes = NO_BYTES;
  readonly #line: string;
  readonly #header: ReceiptHeader;
  #unused: Completion | undefined;

  constructor(job: OpenJob, index: number, line: string) {
    super(job, index, job.context.app, 0);
    const { header, completion } = readCompletion(line);
    this.id = header.id;
    this.protocolName = header.protocol;
    this.#line = line;
    this.#header = header;
    this.#unused = completion;
  }

  takeReport(): RunReport<ParcelBuilder> {
    const { reached, isFinished } = this;
    return { connection: 0, reached, isFinished, session: NO_BYTES, effects: this.outbox.take() };
  }

  protected override get turnstile(): Turnstile {
    return this.job.context.completions;
  }

  protected pass(): boolean {
    if (this.job.context.app.onCompletion) return false;
    this.succeed();
    return true;
  }

  protected frame(attempt: Attempt): Frame {
    return new EventFrame(this, "completion", this.#header.at, attempt);
  }

  protected invoke(attempt: Attempt): unknown {
    // An attempt may change its argument, so a retry gets a new one.
    const completion = this.#unused ?? readCompletion(this.#line).completion;
    this.#unused = undefined;
    const server = { to: recipients.bind(undefined, this, attempt) };
    return this.job.context.app.onCompletion?.(completion, server, this.frame(attempt));
  }

  protected succeed(): void {
    this.outbox.keep();
    this.job.pending.tally.completions++;
    this.moveOn(1, true);
  }

  protected undo(): boolean {
    return false;
  }

  protected giveUp(error: Error): void {
    const { id, attempt: attempts, receivedAt } = this.frame(new Attempt());
    const who = { protocol: this.protocolName, connection: "", remoteAddress: "", user: "" };
    const facts = { id, kind: "completion", ...who, number: 0, receivedAt, attempts } as const;
    park(this.job, facts, Buffer.from(this.#line), NO_BYTES, error);
    this.moveOn(1, true);
  }
}
