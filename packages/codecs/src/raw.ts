import { type Bytes, messageBytes } from "./bytes.ts";
import { type Codec, defineCodec } from "./codec.ts";

/** Bytes as they arrive, cut wherever the network cut them. Over WebSocket or HTTP, each whole message. */
export function raw(): Codec<Buffer, Bytes> {
  return defineCodec({
    splitAt: (bytes, start) => bytes.length - start,
    decode: (frame) => frame,
    encode: (message: Bytes) => (typeof message === "string" ? message : messageBytes("raw", message)),
  });
}
