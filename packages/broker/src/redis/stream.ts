import type { Link } from "./link.ts";

const WAIT_MS = 1000;
const ENTRIES_PER_READ = 256;
const BYTES_PER_READ = 2 ** 22;
const TRIM_BYTES = 2 ** 18;

/** Reads a stream by cursor, so that a broken link neither loses an entry nor repeats one, and trims what it has read. */
export class StreamReader {
  cursor = "0-0";
  readonly #link: Link;
  readonly #key: string;

  /** The link is the reader's alone, since it blocks. */
  constructor(link: Link, key: string) {
    this.#link = link;
    this.#key = key;
  }

  /** Hands on each entry's one field and its value, until the link is closed. */
  async follow(onEntry: (kind: string, value: Buffer) => void): Promise<void> {
    const link = this.#link;
    let untrimmed = 0;
    let count = 1;
    while (!link.isClosed) {
      const reply = await link.attempt(() =>
        link.redis.xreadBuffer("COUNT", count, "BLOCK", WAIT_MS, "STREAMS", this.#key, this.cursor),
      );
      count = Math.min(2 * count, ENTRIES_PER_READ);
      for (const [id, [kind, value]] of (reply?.[0]?.[1] ?? []) as [Buffer, [Buffer, Buffer]][]) {
        if (link.isClosed) return;
        this.cursor = id.toString();
        untrimmed += value.length;
        count = Math.min(count, Math.ceil(BYTES_PER_READ / value.length));
        onEntry(kind.toString(), value);
      }
      // Sockets are written at the end of the turn, and that comes before the next read.
      await new Promise(setImmediate);
      if (untrimmed > (reply ? TRIM_BYTES : 0)) {
        untrimmed = 0;
        const unread = this.cursor.replace(/\d+$/, (sequence) => String(Number(sequence) + 1));
        void link.attempt(() => link.redis.xtrim(this.#key, "MINID", unread));
      }
    }
  }
}
