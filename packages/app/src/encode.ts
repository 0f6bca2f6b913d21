import type { Codec } from "@halfsync/codecs";
import { HalfsyncError, toError } from "@halfsync/errors";
import { type App, protocolOf } from "./app.ts";

/** Encodes a message. Bytes are copied, since they leave later, and the sender may change its own meanwhile. */
export function encodeMessage(codec: Codec<unknown, unknown>, message: unknown): string | Uint8Array {
  const encoded: unknown = codec.encode(message);
  if (typeof encoded === "string") return encoded;
  if (encoded instanceof Uint8Array) return Buffer.from(encoded);
  throw new HalfsyncError("HS_BAD_MESSAGE", `A codec must encode to a string or to bytes, not to ${typeof encoded}.`);
}

/** Encodes a delivery from outside the app. Whatever the codec throws becomes `HS_BAD_MESSAGE`. */
export function encodeDelivery(app: App, protocol: string, message: unknown): string | Uint8Array {
  const { codec } = protocolOf(app, protocol);
  try {
    return encodeMessage(codec, message);
  } catch (cause) {
    const why = toError(cause).message;
    throw new HalfsyncError("HS_BAD_MESSAGE", `The message cannot be encoded. In ${protocol}: ${why}`, { cause });
  }
}
