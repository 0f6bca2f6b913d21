import { ENTRY_BYTES, LEAST_TRIM_BYTES, STREAM_WAIT_MS } from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";

const ENTRIES_PER_READ = 256;
const BYTES_PER_READ = 2 ** 22;

type StreamEntry = [id: Buffer, fields: [kind: Buffer, value: Buffer, name?: Buffer, end?: Buffer]];
type Read = [[key: Buffer, entries: StreamEntry[]]] | null;

/** Reads a stream by cursor, so that a broken connection neither loses an entry nor repeats one. */
export class StreamReader {
  cursor = "0-0";
  /** How many bytes had been written to the stream by the end of the last entry that said so. */
  offset = 0;
  /** How much it lets gather before it trims. */
  trimBytes = LEAST_TRIM_BYTES;
  readonly #connection: RedisConnection;
  readonly #key: string;

  /** The connection is the reader's alone, since it blocks. */
  constructor(connection: RedisConnection, key: string) {
    this.#connection = connection;
    this.#key = key;
  }

  /** The lowest id that an unread entry can have. */
  get firstUnread(): string {
    return this.cursor.replace(/\d+$/, (sequence) => String(Number(sequence) + 1));
  }

  /** Hands on each entry's first field and its value, until the connection is closed. `trim` removes what was read. */
  async follow(onEntry: (kind: string, value: Buffer) => void, trim = () => this.#trim()): Promise<void> {
    const connection = this.#connection;
    let untrimmed = 0;
    let count = 1;
    while (!connection.isClosed) {
      const reply = await connection.tryOnce(() =>
        connection.send<Read>("xread", ["COUNT", count, "BLOCK", STREAM_WAIT_MS, "STREAMS", this.#key, this.cursor]),
      );
      count = Math.min(2 * count, ENTRIES_PER_READ);
      for (const [id, [kind, value, , end]] of reply?.[0][1] ?? []) {
        if (connection.isClosed) return;
        this.cursor = id.toString();
        if (end) this.offset = Number(end.toString());
        untrimmed += value.length + ENTRY_BYTES;
        count = Math.min(count, Math.ceil(BYTES_PER_READ / value.length));
        onEntry(kind.toString(), value);
      }
      // Sockets are written at the end of the turn, and that comes before the next read.
      await new Promise(setImmediate);
      if (untrimmed > (reply ? this.trimBytes : 0)) {
        untrimmed = 0;
        void trim();
      }
    }
  }

  #trim(): Promise<unknown> {
    return this.#connection.tryOnce(() => this.#connection.client.xtrim(this.#key, "MINID", this.firstUnread));
  }
}
