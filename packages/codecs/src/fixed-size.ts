import { type Bytes, messageBytes } from "./bytes.ts";
import { type Codec, defineCodec } from "./codec.ts";
import { badMessage, badOption, requireOneFrame } from "./refusals.ts";

/** Frames of exactly `size` bytes. */
export function fixedSize(size: number): Codec<Buffer, Bytes> {
  if (!Number.isInteger(size) || size < 1) throw badOption("fixedSize", "the size must be an integer, 1 or more");
  const splitAt = () => size;
  return defineCodec({
    splitAt,
    decode(frame) {
      requireOneFrame("fixedSize", splitAt, frame);
      return frame;
    },
    encode(message: Bytes) {
      const bytes = messageBytes("fixedSize", message);
      if (bytes.length === size) return bytes;
      throw badMessage("fixedSize", `it has ${bytes.length} bytes. Send exactly ${size}`);
    },
  });
}
