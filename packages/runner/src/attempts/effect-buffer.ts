import type { SendOptions } from "@halfsync/app";
import type { Size } from "@halfsync/broker";
import { activeSpan } from "@halfsync/host/opentelemetry";
import {
  type Address,
  checkMessageId,
  checkName,
  type Effect,
  encodeTrace,
  type HistoryRule,
  MessagesBuilder,
  type Post,
  type Receipt,
  receiptFor,
} from "@halfsync/wire";
import { RECEIPT_BYTES } from "@halfsync/wire/limits";
import { fullError, type Ledger, type LedgerView } from "../shares/ledger.ts";
import type { CommitDraft } from "./event-handler.ts";
import { PostBuffer, type Poster } from "./post-buffer.ts";
import type { ThreadTools } from "./thread-tools.ts";

/** An encoded message, which nothing else refers to. */
export type Encoded = string | Uint8Array;

export type Command = Exclude<Effect, { messages: unknown }>;

type Staged =
  | Encoded
  | Command
  | { op: "raw"; bytes: Uint8Array }
  | {
      op: "send";
      to: Address;
      message: Encoded;
      terminator: string;
      receipt: Receipt | undefined;
      id: string | undefined;
      history: HistoryRule | undefined;
    }
  | { op: "answer"; token: string; answer: Uint8Array };

/** What an effect's fields take in an entry. */
const EFFECT_BYTES = 64;

function sizeOf(effect: Staged): number {
  if (typeof effect === "string" || effect instanceof Uint8Array) return effect.length + 2;
  if (effect.op === "raw") return effect.bytes.length;
  if (effect.op === "send") return effect.message.length + EFFECT_BYTES;
  if (effect.op === "answer") return effect.answer.length;
  return EFFECT_BYTES + ("group" in effect ? effect.group : "name" in effect ? effect.name : "").length;
}

const isSame = (a: Address | undefined, b: Address | undefined) => a === b || JSON.stringify(a) === JSON.stringify(b);

/** A run's effects. An attempt stages them; they are kept if it succeeds, and leave with the next commit. */
export class EffectBuffer {
  /** Roughly how much is kept. */
  bytes = 0;
  #posts: PostBuffer | undefined;
  readonly #tools: ThreadTools;
  readonly #terminator: string;
  readonly #carriesMessages: boolean;
  #receipts: Receipt[] | undefined;
  #answers: CommitDraft["answers"] | undefined;
  readonly #staged: Staged[] = [];
  #stagedCount = 0;
  #stagedBytes = 0;
  #stagedReceipts = 0;
  #isStagedForOthers = false;
  #kept: Effect<MessagesBuilder>[] = [];
  /** The last kept messages, if more can be added to them, and who they are for unless that is the connection itself. */
  #open: MessagesBuilder | undefined;
  #openFor: Address | undefined;

  /** The last two say how the connection's own messages end, and whether its transport needs to tell them apart. */
  constructor(tools: ThreadTools, terminator = "", carriesMessages = false) {
    this.#tools = tools;
    this.#terminator = terminator;
    this.#carriesMessages = carriesMessages;
  }

  /** A bare message is for the connection itself. */
  stage(effect: Staged): void {
    this.#staged[this.#stagedCount++] = effect;
    this.#stagedBytes += sizeOf(effect);
  }

  stageSend(
    to: Address,
    message: Encoded,
    terminator: string,
    { key, id: givenId }: SendOptions = {},
    sender?: string,
    history?: HistoryRule,
  ): void {
    const id = checkMessageId(givenId);
    let receipt: Receipt | undefined;
    if (key !== undefined) {
      const at = this.#tools.clock.now();
      this.#stagedReceipts++;
      receipt = receiptFor(to, {
        id: this.nextId(),
        key: checkName("key", key),
        sender,
        at,
        trace: encodeTrace(activeSpan()),
      });
    }
    this.#isStagedForOthers ||= to.users !== undefined || to.groups !== undefined || to.connections?.length !== 1;
    this.stage({ op: "send", to, message, terminator, receipt, id, history });
  }

  /** For a receipt or a post. */
  nextId(): string {
    return this.#tools.serials.nextId();
  }

  stagePost(post: Post): void {
    this.#posts ??= new PostBuffer();
    this.#posts.stage(post);
  }

  discard(): void {
    this.#posts?.discard();
    this.#stagedCount = this.#stagedBytes = this.#stagedReceipts = 0;
    this.#isStagedForOthers = false;
  }

  /** Throws if the broker has no room for what is staged. Returns a full inbox or mailbox that it adds to, if any. */
  check(ledger: LedgerView, size: Size, poster: Poster): string | undefined {
    const fullPart = this.#posts?.check(ledger, poster);
    ledger.checkOutput(this.#stagedBytes, this.#isStagedForOthers);
    const bytes = this.#stagedReceipts * RECEIPT_BYTES;
    if (bytes > 0 && bytes > ledger.left("completions", "", size)) throw fullError("completions");
    return fullPart;
  }

  /** Keeps all that is staged, and shows each command to the listener. */
  keep(ledger: Ledger, listener?: { onCommand(command: Command): void }): void {
    if (this.#stagedReceipts > 0) ledger.add("completions", "", this.#stagedReceipts * RECEIPT_BYTES);
    this.bytes += this.#stagedBytes + (this.#posts?.keep(ledger) ?? 0);
    for (let index = 0; index < this.#stagedCount; index++) {
      const staged = this.#staged[index] as Staged;
      this.#staged[index] = "";
      if (typeof staged === "string" || staged instanceof Uint8Array) {
        this.#add(undefined, staged, this.#terminator);
      } else if (staged.op === "raw") {
        this.#add(undefined, staged.bytes, "");
      } else if (staged.op === "send") {
        this.#add(staged.to, staged.message, staged.terminator, staged.receipt, staged.id, staged.history);
      } else if (staged.op === "answer") {
        this.#answers ??= [];
        this.#answers.push([staged.token, staged.answer]);
      } else {
        this.append(staged);
        listener?.onCommand(staged);
      }
    }
    this.#stagedCount = this.#stagedBytes = this.#stagedReceipts = 0;
    this.#isStagedForOthers = false;
  }

  /** Keeps an effect that no attempt has staged. `bytes` is its size, if that matters. */
  append(effect: Effect<MessagesBuilder>, bytes = 0): void {
    this.bytes += bytes;
    this.#kept.push(effect);
    this.#open = undefined;
  }

  /** Returns the effects that are kept, and adds their receipts, answers and posts to the draft. */
  take(draft: CommitDraft): Effect<MessagesBuilder>[] {
    if (this.#receipts) for (const receipt of this.#receipts) draft.receipts.push(receipt);
    if (this.#answers) for (const answer of this.#answers) draft.answers.push(answer);
    this.#posts?.takeInto(draft.actorOps);
    this.#receipts = this.#answers = undefined;
    this.bytes = 0;
    const kept = this.#kept;
    this.#kept = [];
    this.#open = undefined;
    return kept;
  }

  /** Consecutive messages for the same recipients share an effect, so a gateway does its work once for them all. */
  #add(
    to: Address | undefined,
    message: Encoded,
    terminator: string,
    receipt?: Receipt,
    id?: string,
    history?: HistoryRule,
  ): void {
    let messages = receipt ? undefined : this.#open;
    const hasIds = id !== undefined;
    if (messages?.terminator !== terminator || (messages.ids !== undefined) !== hasIds || !isSame(this.#openFor, to)) {
      messages = new MessagesBuilder(terminator, to !== undefined || this.#carriesMessages);
      this.#kept.push(to ? { op: "send", to, receipt: receipt?.id, history, messages } : { op: "write", messages });
      this.#open = receipt ? undefined : messages;
      this.#openFor = to;
    }
    if (receipt) {
      this.#receipts ??= [];
      this.#receipts.push(receipt);
    }
    messages.add(message, id);
  }
}
