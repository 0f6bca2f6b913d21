import { STREAM_WAIT_MS } from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";

const ENTRIES_PER_READ = 256;
const BYTES_PER_READ = 2 ** 22;

export type StreamEntry = [id: Buffer, fields: [kind: Buffer, value: Buffer, name?: Buffer, end?: Buffer]];
type Read = [[key: Buffer, entries: StreamEntry[]]] | null;

/** How a reader keeps its place, so that a broken connection neither loses an entry nor repeats one. */
export interface Bookmark {
  /** Sends the read, for the entries after some id. */
  read<T>(after: (id: string) => Promise<T>): Promise<T>;
  /** The read has passed the gate, and with it all that was sent ahead of it. */
  onConfirmed?(): void;
  /** The entry is about to be handed on. */
  pass(entry: StreamEntry): void;
  /** The sockets have been written for a read of so many entries. */
  onWritten?(count: number): void;
}

/**
 * Reads a stream, and hands an entry on only once Redis's replicas have it. Entries whose connection breaks before that
 * have not moved the bookmark, so they are read again if the next server has them.
 */
export class StreamReader {
  readonly #connection: RedisConnection;
  readonly #key: string;

  /** The connection is the reader's alone, since it blocks. */
  constructor(connection: RedisConnection, key: string) {
    this.#connection = connection;
    this.#key = key;
  }

  /** Hands on each entry's first field and its value, until the connection is closed. */
  async follow(onEntry: (kind: string, value: Buffer) => void, bookmark = this.#byDeleting()): Promise<void> {
    const connection = this.#connection;
    let count = 1;
    const readAfter = (id: string) =>
      connection.send<Read>("xread", ["COUNT", count, "BLOCK", STREAM_WAIT_MS, "STREAMS", this.#key, id]);
    const read = () => connection.gate.holdPipelined(() => bookmark.read(readAfter));
    while (!connection.isClosed) {
      const reply = await connection.tryOnce(read);
      if (reply !== undefined) bookmark.onConfirmed?.();
      const entries = reply?.[0][1] ?? [];
      count = Math.min(2 * count, ENTRIES_PER_READ);
      for (const entry of entries) {
        if (connection.isClosed) return;
        const [kind, value] = entry[1];
        count = Math.min(count, Math.ceil(BYTES_PER_READ / value.length));
        bookmark.pass(entry);
        onEntry(kind.toString(), value);
      }
      // Sockets are written at the end of the turn, and that comes before the next read.
      await new Promise(setImmediate);
      bookmark.onWritten?.(entries.length);
    }
  }

  /**
   * Deletes what was handed on, and reads from the start. A cursor would miss entries whose ids are lower than it, as they
   * are when the stream has expired or lost writes, and Redis's clock is behind that of the server that gave the cursor.
   */
  #byDeleting(): Bookmark {
    const passed: Buffer[] = [];
    return {
      read: async (after) => {
        const deleting = passed.length > 0 && this.#connection.send("xdel", [this.#key, ...passed]);
        return (await Promise.all([deleting, after("0-0")]))[1];
      },
      onConfirmed: () => passed.splice(0),
      pass: ([id]) => passed.push(id),
    };
  }
}
