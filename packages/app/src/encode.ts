import type { Codec } from "@halfsync/codecs";
import { HalfsyncError } from "@halfsync/errors";

/** Encodes a message. Bytes are copied, since they leave later, and the sender may change its own meanwhile. */
export function encodeMessage(codec: Codec<unknown, unknown>, message: unknown): string | Uint8Array {
  const encoded: unknown = codec.encode(message);
  if (typeof encoded === "string") return encoded;
  if (encoded instanceof Uint8Array) return Buffer.from(encoded);
  throw new HalfsyncError("HS_BAD_MESSAGE", `A codec must encode to a string or to bytes, not to ${typeof encoded}.`);
}
