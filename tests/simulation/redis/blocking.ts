import { running } from "../world/scheduler.ts";
import { encodeCommand } from "./resp.ts";

const NIL = Buffer.from("*-1\r\n");
const ENTRIES_READ = /^\*1\r\n\*2\r\n\$\d+\r\n.*\r\n\*(\d+)/;

const isNil = (reply) => reply.length === NIL.length && reply.includes("-1");

function parsePop(words) {
  return { keys: words.slice(1, -1), ms: 1000 * words.at(-1), look: words, isAll: isNil };
}

function parseRead(words) {
  const at = words.indexOf("BLOCK");
  const isAll = (reply) => isNil(reply) || Number(ENTRIES_READ.exec(reply.subarray(0, 200))?.[1]) < words[2];
  return {
    keys: [words.at(-2)],
    ms: at < 0 ? -1 : words[at + 1],
    look: at < 0 ? words : words.toSpliced(at, 2),
    isAll,
  };
}

/**
 * What each blocking command waits for, and for how long; the command that looks without waiting; and whether a reply
 * shows that nothing more is there.
 */
export const BLOCKING = { BLPOP: parsePop, BZPOPMIN: parsePop, XREAD: parseRead };

/** The clients that a simulated Redis has blocked. Each looks again whenever one of its keys has been added to. */
export class BlockedClients {
  #database;
  /** By key, how each client that is blocked on it looks again, the longest waiting first. */
  #looks = new Map();
  /** By key, the clients that have seen all of it since it was last added to. They need not look, which saves a call. */
  #upToDate = new Map();

  constructor(database) {
    this.#database = database;
  }

  /** Returns the reply if there is one at once. Otherwise `onReply` gets it later. */
  block(endpoint, { keys, ms, look: words, isAll }, onReply) {
    const read = () => {
      if (endpoint.isClosed || keys.every((key) => this.#upToDate.get(key)?.has(endpoint))) return NIL;
      const { reply } = this.#database.runCommand(words.length, encodeCommand(words, ""));
      if (isAll(reply)) for (const key of keys) addTo(this.#upToDate, key, endpoint);
      return reply;
    };
    const first = read();
    if (ms < 0 || !isNil(first)) return first;

    const unblock = (reply) => {
      for (const key of keys) this.#looks.get(key).delete(look);
      timeout.run = undefined;
      onReply(reply);
      return true;
    };
    const look = () => {
      const reply = read();
      return (endpoint.isClosed || !isNil(reply)) && unblock(reply);
    };
    const timeout = running.loop.after(1000 * ms, () => unblock(NIL));
    for (const key of keys) addTo(this.#looks, key, look);
  }

  onAdded(keys) {
    for (const key of keys) this.#upToDate.delete(key);
    for (const key of keys) for (const look of this.#looks.get(key) ?? []) if (!look()) break;
  }
}

const addTo = (sets, key, item) => sets.set(key, (sets.get(key) ?? new Set()).add(item));
