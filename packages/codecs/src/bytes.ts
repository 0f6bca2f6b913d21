import { badOption, wrongType } from "./refusals.ts";

/** What the binary codecs write: bytes, or a string as UTF-8. */
export type Bytes = Uint8Array | string;

/** Bytes in a codec's options: a string as UTF-8, or byte values such as `[0x1c, 0x0d]`. */
export type Marker = Bytes | readonly number[];

export const NUL = 0x00;
export const LF = 0x0a;
export const CR = 0x0d;

/** The result may share the message's memory. */
export function messageBytes(codec: string, message: Bytes): Buffer {
  if (typeof message === "string") return Buffer.from(message);
  if (message instanceof Uint8Array) return Buffer.from(message.buffer, message.byteOffset, message.length);
  throw wrongType(codec, message, "a Buffer, a Uint8Array or a string");
}

export function markerBytes(codec: string, option: string, marker: Marker): Buffer {
  const isValid =
    typeof marker === "string" ||
    marker instanceof Uint8Array ||
    (Array.isArray(marker) && marker.every((byte) => byte === (byte & 0xff)));
  if (isValid && marker.length > 0) return Buffer.from(marker);
  throw badOption(codec, `${option} must be a string, a Buffer or a list of bytes (0 to 255), and not empty`);
}

/** Whether the bytes from `start` on agree with `marker`, as far as they have arrived. */
export function mayBeginWith(bytes: Buffer, start: number, marker: Buffer): boolean {
  const known = Math.min(marker.length, bytes.length - start);
  for (let index = 0; index < known; index++) if (bytes[start + index] !== marker[index]) return false;
  return true;
}

/** Where the text of `start` to `end` stops, if a final LF or CRLF is left out. */
export function beforeLineBreak(bytes: Buffer, start: number, end: number): number {
  if (end === start || bytes[end - 1] !== LF) return end;
  return end - start > 1 && bytes[end - 2] === CR ? end - 2 : end - 1;
}
