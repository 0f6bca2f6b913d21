import type { CloseReason } from "@halfsync/app";
import { messagesOf, type Parcel } from "@halfsync/broker";
import { Sender } from "ws";

const [TEXT, BINARY, CLOSE, PING, PONG] = [1, 2, 8, 9, 10];

/** RFC 6455, section 7.4.1, and IANA's registry. 4000 and above are private, so no standard one says "replaced". */
export const CLOSE_CODES: Record<CloseReason, number> = {
  client: 1000,
  server: 1000,
  replaced: 4000,
  idle: 1001,
  error: 1011,
  slow: 1008,
  shutdown: 1012,
  "gateway-lost": 1012,
};

const partsOf = (opcode: number, data: Buffer) =>
  Sender.frame(data, { fin: true, opcode, mask: false, readOnly: true });

export const PING_FRAME = Buffer.concat(partsOf(PING, Buffer.alloc(0)));

export function pongFrame(ping: Buffer): Buffer {
  return Buffer.concat(partsOf(PONG, ping));
}

export function closeFrame(code: number, text: string): Buffer {
  const data = Buffer.concat([Buffer.of(code >> 8, code & 0xff), Buffer.from(text)]);
  return Buffer.concat(partsOf(CLOSE, data));
}

const framed = new WeakMap<Parcel, Buffer>();
/** By the first of its parcels, the last list that was joined. */
const joined = new WeakMap<Parcel, { parcels: Parcel[]; bytes: Buffer }>();

/**
 * A turn's parcels as WebSocket frames. A server's frames are not masked, so a parcel is framed once for all its
 * recipients, and the members of a group, who mostly get the same parcels, share one buffer.
 */
export function framesOf(parcels: Parcel[]): Buffer {
  const first = parcels[0] as Parcel;
  if (parcels.length === 1) return frameParcel(first);
  const last = joined.get(first);
  if (last?.parcels.length === parcels.length && last.parcels.every((parcel, at) => parcel === parcels[at])) {
    return last.bytes;
  }
  const bytes = Buffer.concat(parcels.map(frameParcel));
  joined.set(first, { parcels, bytes });
  return bytes;
}

function frameParcel(parcel: Parcel): Buffer {
  const known = framed.get(parcel);
  if (known) return known;
  const parts: Buffer[] = [];
  for (const { bytes, isText } of messagesOf(parcel)) parts.push(...partsOf(isText ? TEXT : BINARY, bytes));
  const frames = Buffer.concat(parts);
  framed.set(parcel, frames);
  return frames;
}
