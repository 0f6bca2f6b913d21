import type { Transport } from "@halfsync/app";
import type { Address } from "./address.ts";
import { connectionId } from "./ids.ts";
import type { Delivered } from "./receipts.ts";

/** As the protocol of an inquiry's address: whichever the gateway serves. */
export const ANY_PROTOCOL = "";

/** A message for a codec, in a form that JSON can carry. `isRaw` bytes go past the codec. */
export type Unencoded = { value: unknown } | { base64: string; isRaw: boolean };

/** What can be asked of gateways without the app at hand. An address that names nobody means everybody. */
export type Question =
  /** Each gateway begins behind the id in `after` that is its own. */
  | { op: "list"; limit: number; after: string[] }
  | { op: "say"; message: Unencoded }
  /** Begins or prolongs a trace, and collects what it has seen since the last time. */
  | { op: "trace"; trace: string }
  /** Has one gateway stop accepting, and close its connections over this time. */
  | { op: "drain"; gateway: string; overMs: number };

export type Inquiry = Question & { to: Address; receipt: string };

/** An address for an inquiry to one gateway. Inquiries are routed by connection, and this one need not exist. */
export function gatewayAddress(gateway: string): Address {
  return { protocol: ANY_PROTOCOL, connections: [connectionId(gateway, 1)] };
}

/** A connection that is online. */
export interface ConnectionInfo {
  /** Its `conn.id`. */
  id: string;
  /** The name of its protocol. */
  protocol: string;
  /** The id of the gateway that holds it. */
  gateway: string;
  /** The name given to `bind`, if any. */
  user?: string | undefined;
  /** The name of the actor that it is attached to, if any. */
  actor?: string | undefined;
  /** The groups that it has joined. */
  groups: string[];
  /** How its bytes travel. */
  transport: Transport;
  /** The peer's IP address. */
  remoteAddress: string;
  /** The peer's port. */
  remotePort: number;
  /** When it connected, in milliseconds since 1970. */
  openedAt: number;
  /** The frames that it has sent each second, over the last few seconds. */
  framesPerSecond: number;
  /** The bytes that it has sent each second, over the same time. */
  bytesPerSecond: number;
}

/** Bytes that a traced connection read, or was given to write. */
export interface TracedBytes {
  at: number;
  connection: string;
  direction: "in" | "out";
  size: number;
  /** The first of them, or all. */
  base64: string;
}

/** One gateway's report on each kind of inquiry. */
export interface InquiryResults {
  list: {
    connections: ConnectionInfo[];
    hasMore: boolean;
    /** How many of the connections named by id, online or not, still have callbacks to come. */
    unfinished: number;
  };
  say: Delivered & { error?: string | undefined };
  trace: { seen: TracedBytes[]; skipped: number; online: string[] };
  /** How many connections are open. */
  drain: { connections: number };
}

/** `counts` has each protocol that the gateway serves, with how many of its connections the address names. */
export type InquiryReport<Op extends Question["op"]> = InquiryResults[Op] & { counts: Record<string, number> };
