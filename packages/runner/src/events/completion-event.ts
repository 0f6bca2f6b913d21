import type { App, Completion, Target } from "@halfsync/app";
import { type MessagesBuilder, NO_BYTES, type RunReport, readCompletion } from "@halfsync/wire";
import type { Attempt } from "../attempts/attempt.ts";
import { EffectBuffer } from "../attempts/effect-buffer.ts";
import type { CommitDraft } from "../attempts/event-handler.ts";
import type { Poster } from "../attempts/post-buffer.ts";
import { type ParkedForm, SingleEvent } from "../attempts/single-event.ts";
import type { ThreadTools } from "../attempts/thread-tools.ts";
import { recipients } from "../conn/recipients.ts";

/** A completion has no later events to pause, so a full mailbox fails it. */
const AS_POSTER: Poster = { freedBytes: 0, overdraft: "none", canPauseFor: () => false };

/** One completion. Each is a run of its own, so that a completion which waits to be retried holds up no other. */
export class CompletionEvent extends SingleEvent<void> {
  readonly callbackName = "onCompletion";
  /** The connection that sent the message, if one did. */
  readonly connectionId: string | undefined;
  readonly policy: App;
  readonly effects: EffectBuffer;
  readonly line: string;
  #unused: Completion | undefined;

  constructor(tools: ThreadTools, line: string, isReplay: boolean) {
    const { header, completion } = readCompletion(line);
    const { id, protocol, at: receivedAt, trace = "" } = header;
    super(tools, { id, protocol, kind: "completion", receivedAt, isReplay, trace });
    this.connectionId = header.sender;
    this.policy = tools.app;
    this.effects = new EffectBuffer(tools);
    this.line = line;
    this.#unused = completion;
  }

  protected get outputBytes(): number {
    return this.effects.bytes;
  }

  /** Completions of all protocols share one part. */
  protected override get parkedUnder(): string {
    return "";
  }

  override skip(): "skipped" | "needed" {
    this.isFinished = !this.app.onCompletion;
    return this.isFinished ? "skipped" : "needed";
  }

  invoke(attempt: Attempt): unknown {
    // An attempt may change its argument, so a retry gets a new one.
    const completion = this.#unused ?? readCompletion(this.line).completion;
    this.#unused = undefined;
    const server = { to: (target: Target) => recipients(this, attempt, target, this.id) };
    return this.app.onCompletion?.(completion, server, this.frame(attempt));
  }

  prepare(): void {
    // A completion frees room in its share, so it may use the part that is kept for small additions.
    this.effects.check(this.tools.ledger, "small", AS_POSTER);
  }

  apply(): void {
    this.effects.keep(this.tools.ledger);
    this.isFinished = true;
  }

  undo(): "failed" {
    this.effects.discard();
    return "failed";
  }

  report(draft: CommitDraft): RunReport<MessagesBuilder> {
    const { reached, isFinished } = this;
    if (this.parked) this.parked.addTo(draft);
    else if (isFinished) draft.counts.completions++;
    return { connection: 0, reached, isFinished, session: NO_BYTES, effects: this.effects.take(draft) };
  }

  protected parkedForm(): ParkedForm {
    return { connection: "", number: 0, payload: Buffer.from(this.line), session: NO_BYTES };
  }

  protected onParked(): void {
    this.isFinished = true;
  }
}
