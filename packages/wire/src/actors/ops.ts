import { NO_BYTES, Reader, Writer } from "../bytes.ts";

type Bytes = Uint8Array;

/** The lists of a protocol's actors that need an operator's eye, each with the time since when. */
export type ActorList = "retrying" | "handing-over";

/**
 * What can be done to the storage of actors. It is all that a broker knows of them: every rule is in the runner.
 * Each op is a name, a text, bytes and two numbers, so that Lua reads it in one call. All but `reply` and `runs` apply to
 * the actor that was last selected.
 *
 * An actor's inbox is a list of items. Each of its sources has a list of events too, and while that is neither empty nor
 * held, the source has one item in the inbox. An actor is named in a job exactly while its inbox is not empty.
 */
export type ActorOp =
  | [op: "select", protocol: string, name: Bytes | string]
  /** Adds an item to the back of the inbox. */
  | [op: "push", _: "", item: Bytes]
  /** Adds an event, stamped with the broker's time, to a source's list. `weight` counts toward the inbox's limit, and under its hops. */
  | [op: "post", source: string, event: Bytes, weight: number, hops: number]
  /** Adds an item to the front of the inbox. A worker that holds the actor loses its job, and commits nothing more. */
  | [op: "interrupt", _: "", item: Bytes]
  /** Sends an answer to a client outside. */
  | [op: "reply", client: string, answer: Bytes]
  /** Lists a gateway's connections, joined by spaces, whose runs of a batch enter inboxes, or with a negative count have finished. */
  | [op: "runs", gateway: string, connections: Bytes | string, batch: number, count: number]
  // The rest is for the job that names the actor.
  /** Ends the actor's turn, and removes the items that it has used. If others are left, it is named again, in this line. */
  | [op: "take", line: "quiet" | "backlog" | "retry", failedBy: Bytes | string, items: number, bytes: number]
  /** Removes a source's first events. Unless it is held, a source that has more goes to the back of the inbox. */
  | [op: "takeFrom" | "takeAndHold", source: string, _: Bytes | "", events: number, bytes: number]
  /** Changes the weight of the inbox, by events of so many hops. */
  | [op: "weigh", _: "", _: Bytes | "", weight: number, hops: number]
  /** Says whether the actor's posts wait for room, and whether one that had waited has been handled. */
  | [op: "stall", _: "", _: Bytes | "", isStalled: number, hasMoved: number]
  /** Returns an item to the front of the inbox. */
  | [op: "putBack", _: "", item: Bytes]
  /** Adds an item, stamped as an event is, to the list of a source that is held. */
  | [op: "hold", source: string, item: Bytes]
  /** Stores the actor's record or its members. Empty bytes remove them. */
  | [op: "store", part: "records" | "members", value: Bytes, growth: number]
  /** Has a wake item pushed at this time of the broker's, or with `Infinity` never. */
  | [op: "wake", _: "", _: Bytes | "", at: number]
  /** Puts the actor on a list, or with `Infinity` takes it off. */
  | [op: "list", list: ActorList, _: Bytes | "", since: number]
  /** Adds a message to the mailbox, unless one with its id is there. */
  | [op: "addMail", id: string, message: Bytes, number: number, expiresAt: number]
  /** Removes a message that is there with a number up to this one, and then posts the event, unless that is empty. */
  | [op: "settle", id: string, event: Bytes, upTo: number];

/** What the broker takes for each entry of a list, and for each message of a mailbox, besides their bytes. */
export const ITEM_BYTES = 64;
export const MAIL_BYTES = 256;

/** The source of the events that `settle` posts. */
export const MAILBOX_SOURCE = "mailbox";

/** The source under which a run is held begins with this. It counts as queued frames, and any other source as posts. */
export const RUN_SOURCE = "run:";

export function writeActorOp(
  writer: Writer,
  op: ActorOp[0],
  text: string,
  bytes: Parameters<Writer["block"]>[0],
  first = 0,
  second = 0,
): void {
  writer.string(op, "latin1").block(text).block(bytes).float(first).float(second);
}

export function encodeActorOps(ops: readonly ActorOp[]): Buffer {
  if (ops.length === 0) return NO_BYTES;
  const writer = new Writer();
  for (const [op, text, bytes, first, second] of ops) writeActorOp(writer, op, text, bytes, first, second);
  return writer.finish();
}

/** The ops, with bytes wherever those or text may stand. */
export function* eachActorOp(blob: Buffer): Generator<ActorOp> {
  for (const reader = new Reader(blob); !reader.isDone; ) {
    yield [reader.string(), reader.block().toString(), reader.block(), reader.float(), reader.float()] as ActorOp;
  }
}
