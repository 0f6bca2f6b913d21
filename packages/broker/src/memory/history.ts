import type { Clock } from "@halfsync/host/clock";
import { type Append, HISTORY_GROUP_BYTES, HISTORY_MESSAGE_BYTES, HISTORY_PAGE, HISTORY_SURPLUS } from "@halfsync/wire";
import type { HistoryPage, Located, Lookup } from "../history-port.ts";
import { DEFAULT_CAPACITY, SHARES } from "../shares.ts";
import { Schedule } from "./schedule.ts";

const GROUPS_PER_SWEEP = 16;

interface Log {
  messages: { id: string; blob: Buffer; expiresAt: number }[];
  /** The number of the newest message. */
  last: number;
  /** The id of the message before the first, kept since that was once the newest. */
  sparedId: string | undefined;
  bytes: number;
}

const sizeOf = (id: string, blob: Uint8Array) => HISTORY_MESSAGE_BYTES + id.length + blob.length;

/** The histories of one protocol's groups. It does what `history.lua` does in Redis, and expires them as it goes. */
export class MemoryHistory {
  readonly #clock: Clock;
  readonly #logs = new Map<string, Log>();
  /** Groups by when their oldest message expires, and those with only a spared id by since when. */
  readonly #expiry = new Schedule();
  readonly #spared = new Schedule();
  #bytes = 0;
  #highestNumber = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  append({ group, size, ttlMs, sharers, messages }: Append): void {
    const now = this.#clock.now();
    for (const due of this.#expiry.due(now, GROUPS_PER_SWEEP)) this.#expire(due);
    if (!this.#logs.has(group)) this.#bytes += HISTORY_GROUP_BYTES;
    const log = this.#logs.get(group) ?? { messages: [], last: this.#highestNumber + 1, sparedId: undefined, bytes: 0 };
    this.#logs.set(group, log);
    for (const [id, blob] of messages) {
      log.messages.push({ id, blob: Buffer.from(blob), expiresAt: now + ttlMs });
      this.#count(log, sizeOf(id, blob));
    }
    log.last += messages.length;
    this.#highestNumber = Math.max(this.#highestNumber, log.last);
    const surplus = Math.max(0, log.messages.length - size);
    for (const pushedOut of log.messages.slice(Math.max(0, surplus - messages.length), surplus)) {
      pushedOut.expiresAt = Math.min(pushedOut.expiresAt, now + HISTORY_SURPLUS.ms);
    }
    this.#drop(group, log, surplus - Math.max(size, HISTORY_SURPLUS.messages));

    const limit = (DEFAULT_CAPACITY * SHARES.history) / sharers;
    while (this.#bytes > limit) {
      const spared = this.#spared.at(0)?.name;
      const victim = log.bytes > limit / 8 ? group : (spared ?? this.#expiry.at(0)?.name);
      const other = victim === undefined ? undefined : this.#logs.get(victim);
      if (victim === undefined || !other) return;
      if (victim === spared) this.#remove(victim);
      else this.#drop(victim, other, Math.ceil(other.messages.length / 8));
    }
  }

  locate({ request, group, after }: Lookup): Located {
    this.#expire(group);
    const { messages = [], last = 0, sparedId } = this.#logs.get(group) ?? {};
    const first = last - messages.length + 1;
    if (after === undefined || after === sparedId) return [request, first, last];
    const place = messages.findIndex(({ id }) => id === after);
    return [request, place < 0 ? -1 : first + place + 1, last];
  }

  read(group: string, from: number): HistoryPage {
    const { messages = [], last = 0 } = this.#logs.get(group) ?? {};
    const oldest = last - messages.length + 1;
    const page: HistoryPage = { first: Math.max(from, oldest), messages: [] };
    let bytes = 0;
    for (const { id, blob } of messages.slice(page.first - oldest, page.first - oldest + HISTORY_PAGE.messages)) {
      page.messages.push([id, blob]);
      bytes += blob.length;
      if (bytes >= HISTORY_PAGE.bytes) break;
    }
    return page;
  }

  #expire(group: string): void {
    const log = this.#logs.get(group);
    const fresh = log?.messages.findIndex(({ expiresAt }) => expiresAt > this.#clock.now()) ?? 0;
    if (log && fresh !== 0) this.#drop(group, log, fresh < 0 ? log.messages.length : fresh);
  }

  #drop(group: string, log: Log, count: number): void {
    const dropped = log.messages.splice(0, Math.max(0, count));
    for (const { id, blob } of dropped) this.#count(log, -sizeOf(id, blob));
    const [oldest] = log.messages;
    if (dropped.length > 0) log.sparedId = oldest ? undefined : dropped.at(-1)?.id;
    this.#expiry.set(group, oldest?.expiresAt ?? Infinity);
    if (oldest || dropped.length > 0) this.#spared.set(group, oldest ? Infinity : this.#clock.now());
  }

  #remove(group: string): void {
    this.#logs.delete(group);
    this.#spared.set(group, Infinity);
    this.#bytes -= HISTORY_GROUP_BYTES;
  }

  #count(log: Log, bytes: number): void {
    log.bytes += bytes;
    this.#bytes += bytes;
  }
}
