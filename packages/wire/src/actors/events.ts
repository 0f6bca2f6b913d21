import type { Settlement } from "@halfsync/app";
import { HalfsyncError } from "@halfsync/errors";
import { checkName } from "../address.ts";
import { type Reader, Writer } from "../bytes.ts";
import type { Trace } from "../trace.ts";
import { decodeValue, encodeValue } from "../values.ts";
import { type ActorOp, ITEM_BYTES } from "./ops.ts";

/** What each kind of an actor's own events holds. */
export interface ActorEventBodies {
  post: unknown;
  /** A sender that has the app encodes the message. Otherwise the worker does. A parked one says when it was accepted. */
  deliver: { id: string; ttlMs: number; acceptedAt?: number } & (
    | { encoded: string | Uint8Array }
    | { message: unknown }
  );
  /** The delivery's id. */
  cancel: string;
  delete: undefined;
  settled: Settlement;
  /** The timer's name. */
  timer: string;
  /**
   * A gateway's note on an attached connection from which nothing more is read. It is the connection's id; and if only the
   * close is left behind its run, that run's batch and the close's reason, with spaces between them.
   */
  ended: string;
  /** From an operator: ends the retries of the actor's events, or only of those of the connection with this id. */
  giveUp: string | undefined;
  /** From an operator: parks the posts that wait. */
  park: undefined;
  /** From an operator: forgets the actor, with no callback. */
  erase: undefined;
  /** The actor's own mark of how far parking or erasing must go. */
  mark: undefined;
}

export type ActorEventKind = keyof ActorEventBodies;

/** The position of each is its stored form. */
const KINDS: readonly ActorEventKind[] = [
  ...(["post", "deliver", "cancel", "delete", "settled", "timer"] as const),
  ...(["ended", "giveUp", "park", "erase", "mark"] as const),
];

/** The kinds that say how the actor's other events are to be treated. They call nothing of the app's, and cannot fail. */
export type ControlKind = "ended" | "giveUp" | "park" | "erase" | "mark";

export const isControl = (kind: ActorEventKind): kind is ControlKind => KINDS.indexOf(kind) >= KINDS.indexOf("ended");

/** Posts up to this many hops from their origin have room kept for them. Any that are further count as one more. */
export const MOST_HOPS = 8;

/** The first byte of an event, which tells it from the items of an inbox. */
export const EVENT_TAG = 4;

/** An event that belongs to an actor itself, and not to one of its connections. */
export interface ActorEvent {
  kind: ActorEventKind;
  /** Its `frame.id`. */
  id: string;
  /** A client outside that waits for the outcome, or empty. */
  client: string;
  isReplay: boolean;
  /** 0 unless an actor posted it while handling another post, which then had one less. */
  hops: number;
  /** In V8's serialization format. */
  body: Buffer;
  trace: Trace;
}

/** An event on its way to an actor. */
export interface Post {
  protocol: string;
  actor: string;
  /** Events of one source keep their order. */
  source: string;
  kind: ActorEventKind;
  hops?: number;
  event: Buffer;
}

export function actorEvent<Kind extends ActorEventKind>(
  kind: Kind,
  id: string,
  body: ActorEventBodies[Kind],
  { client = "", trace = "", hops = 0 }: Partial<Pick<ActorEvent, "client" | "trace" | "hops">> = {},
): ActorEvent {
  return { kind, id, client, isReplay: false, hops, body: encodeValue(body), trace };
}

export function bodyOf<Kind extends ActorEventKind>(event: ActorEvent, _kind: Kind): ActorEventBodies[Kind] {
  return decodeValue(event.body) as ActorEventBodies[Kind];
}

export function encodeActorEvent({ kind, id, client, isReplay, hops, body, trace }: ActorEvent): Buffer {
  const writer = new Writer().uint(EVENT_TAG).uint(KINDS.indexOf(kind)).string(id).string(client);
  writer.uint(2 * hops + Number(isReplay)).bytes(body);
  return (trace ? writer.string(trace) : writer).finish();
}

/** Reads what follows the tag. */
export function readActorEvent(reader: Reader): ActorEvent {
  const kind = KINDS[reader.uint()];
  if (!kind) throw new HalfsyncError("HS_BAD_FORMAT", "An actor has an event that this release does not know.");
  const [id, client, flags, body] = [reader.string(), reader.string(), reader.uint(), reader.bytes()];
  return {
    kind,
    id,
    client,
    isReplay: flags % 2 === 1,
    hops: flags >> 1,
    body,
    trace: reader.isDone ? "" : reader.string(),
  };
}

/** What an event of this size counts toward the limit of its inbox. */
export const weightOf = (eventBytes: number): number => eventBytes + ITEM_BYTES;

/** Every post passes through here, whoever makes it. A control event has no source, so it waits behind none that is held. */
export function pushPosts(ops: ActorOp[], posts: readonly Post[]): ActorOp[] {
  let last: Post | undefined;
  for (const post of posts) {
    const { protocol, actor, source, kind, hops = 0, event } = post;
    if (actor !== last?.actor || protocol !== last.protocol) ops.push(["select", protocol, actor]);
    if (isControl(kind)) ops.push([kind === "erase" ? "interrupt" : "push", "", event]);
    else ops.push(["post", source, event, weightOf(event.length), hops]);
    last = post;
  }
  return ops;
}

/** Checks the options of a `deliver`. */
export function checkDelivery(options: unknown): { id: string; ttlMs: number } {
  const { id, ttlMs } = Object(options);
  if (typeof ttlMs === "number" && ttlMs >= 0) return { id: checkName("delivery's id", id), ttlMs };
  const given = typeof ttlMs === "number" ? ttlMs : typeof ttlMs;
  throw new HalfsyncError(
    "HS_BAD_ARGUMENT",
    `deliver needs { id, ttlMs }, with milliseconds or Infinity, not ${given}.`,
  );
}
