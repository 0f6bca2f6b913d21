import type { EncodedMessages } from "@halfsync/wire";
import type { OutputHold, Released } from "../connection/connection.ts";
import type { CloseOptions } from "../connection/link.ts";
import type { WriteListener } from "../connection/outbox.ts";
import type { HeldBytes } from "./held-bytes.ts";
import type { Range } from "./locator.ts";
import type { Pages, Place } from "./pages.ts";

/** What a join has missed. Its `number` is that of the next message to send. */
export interface Replay extends Place {
  kind: "replay";
  last: number;
  state: "locating" | "ready" | "loading" | "missing" | "inOnGap";
  /** The join asked for the last N messages, and none has been sent yet, so finding fewer is not a gap. */
  mayShrink: boolean;
  /** The first message of a page that was read for it, so that it gets on even if the page is forgotten. */
  next?: EncodedMessages | undefined;
}

type Held = { kind: "messages"; messages: EncodedMessages; isForeign: boolean; listener: WriteListener | undefined };
type Item = Replay | Held | { kind: "close"; options: CloseOptions };

/** Whether a message may pass a gap. One that a history keeps may not, or its id would hide the gap at the next resume. */
const isReply = (messages: EncodedMessages, isForeign: boolean) => !isForeign && !messages.keptIn;

/** One connection that is catching up: its replays, and in order behind them all that it has been sent since. */
export class CatchUp implements OutputHold {
  /** The size of the messages from others that it holds. */
  foreignBytes = 0;
  readonly #connection: string;
  readonly #protocol: string;
  readonly #pages: Pages;
  readonly #bytes: HeldBytes;
  readonly #onReady: () => void;
  #items: Item[] = [];

  /** `onReady` asks for a call of `take`. */
  constructor(connection: string, protocol: string, pages: Pages, bytes: HeldBytes, onReady: () => void) {
    this.#connection = connection;
    this.#protocol = protocol;
    this.#pages = pages;
    this.#bytes = bytes;
    this.#onReady = onReady;
  }

  get isDone(): boolean {
    return this.#items.length === 0;
  }

  get isReplaying(): boolean {
    return !this.#gap;
  }

  /** Adds a replay. Returns the function that is told what it covers. */
  addReplay(group: string, mayShrink: boolean): (range: Range) => void {
    // A join from `onGap` replays what has been held of that group, too.
    if (this.#gap?.group === group) this.#fail(({ messages }) => messages.keptIn?.includes(group) === true);
    const replay: Replay = {
      kind: "replay",
      protocol: this.#protocol,
      group,
      number: 0,
      last: 0,
      state: "locating",
      mayShrink,
    };
    this.#items.push(replay);
    return (range) => {
      Object.assign(replay, range ? { state: "ready", number: range.first, last: range.last } : { state: "missing" });
      this.#onReady();
    };
  }

  hold(messages: EncodedMessages, isForeign: boolean, listener: WriteListener | undefined): boolean {
    if (this.#gap && isReply(messages, isForeign)) return false;
    const held: Held = { kind: "messages", messages, isForeign, listener };
    this.#items.push(held);
    this.#count(held, 1);
    return true;
  }

  holdClose(options: CloseOptions): boolean {
    if (this.#gap) return false;
    this.#items.push({ kind: "close", options });
    return true;
  }

  endGap(): void {
    if (this.#gap) this.#items.shift();
    this.#onReady();
  }

  discard(): void {
    this.#fail(() => true);
    this.#items = [];
    this.#onReady();
  }

  /** Lets go of about so many bytes. It `hasMore` if it could have let go of more at once. */
  take(room: number): Released & { hasMore: boolean } {
    const outgoing: Released["outgoing"] = [];
    let done = 0;
    for (const item of this.#items) {
      if (room <= 0 || item.kind === "close") break;
      if (item.kind === "replay") {
        room = this.#replay(item, room, outgoing);
        if (item.state !== "ready" || item.number <= item.last) break;
      } else {
        room -= item.messages.bytes.length + 1;
        this.#count(item, -1);
        outgoing.push(item);
      }
      done++;
    }
    this.#items.splice(0, done);
    const [next] = this.#items;
    const hasMore = room <= 0;
    if (next?.kind === "replay" && next.state === "missing") return { ...this.#beginGap(next, outgoing), hasMore };
    return { outgoing, close: next?.kind === "close" ? next.options : undefined, hasMore };
  }

  get #gap(): Replay | undefined {
    const [first] = this.#items;
    return first?.kind === "replay" && first.state === "inOnGap" ? first : undefined;
  }

  /** Returns the room that is left. */
  #replay(replay: Replay, room: number, outgoing: Released["outgoing"]): number {
    for (; replay.state === "ready" && replay.number <= replay.last && room > 0; replay.number++) {
      const message = replay.next ?? this.#pages.get(replay);
      replay.next = undefined;
      if (!message) {
        this.#load(replay);
        break;
      }
      replay.mayShrink = false;
      room -= message.bytes.length + 1;
      outgoing.push({ messages: message });
    }
    return room;
  }

  #load(replay: Replay): void {
    replay.state = "loading";
    this.#pages.load(replay, (first) => {
      replay.state = first === replay.number || replay.mayShrink ? "ready" : "missing";
      replay.number = first;
      replay.next = this.#pages.get(replay);
      this.#onReady();
    });
  }

  /** The connection's own replies go ahead, and then `onGap` runs, unless it has closed itself meanwhile. */
  #beginGap(replay: Replay, before: Released["outgoing"]): Released {
    const replies = this.#remove(({ messages, isForeign }) => isReply(messages, isForeign));
    replay.state = "inOnGap";
    const close = this.#items.find((item) => item.kind === "close");
    return { outgoing: before.concat(replies), close: close?.options, gap: replay.group };
  }

  #fail(isChosen: (held: Held) => boolean): void {
    for (const { listener } of this.#remove(isChosen)) listener?.onWritten(this.#connection, false);
  }

  /** Takes out some of the held messages. */
  #remove(isChosen: (held: Held) => boolean): Held[] {
    const isRemoved = (item: Item): item is Held => item.kind === "messages" && isChosen(item);
    const removed = this.#items.filter(isRemoved);
    this.#items = this.#items.filter((item) => !isRemoved(item));
    for (const held of removed) this.#count(held, -1);
    return removed;
  }

  #count({ messages, isForeign }: Held, change: 1 | -1): void {
    if (isForeign) this.foreignBytes += this.#bytes.count(messages, change);
  }
}
