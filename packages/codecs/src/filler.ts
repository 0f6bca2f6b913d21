import { type Marker, markerBytes } from "./bytes.ts";
import { type Codec, defineCodec } from "./codec.ts";

/**
 * The same codec, skipping any of the `filler` bytes between frames. No frame may begin with one of them.
 *
 * @example
 * const padded = skipFiller(lines(), [0x00, 0x0d, 0x0a, 0xff]);
 */
export function skipFiller<In, Out>(codec: Codec<In, Out>, filler: Marker): Codec<In, Out> {
  const isFiller = new Set<number | undefined>(markerBytes("skipFiller", "the filler", filler));
  return defineCodec({
    ...codec,
    splitAt(bytes, start, scanned) {
      let at = start;
      while (isFiller.has(bytes[at])) at++;
      return at > start ? { skip: at - start } : codec.splitAt(bytes, start, scanned);
    },
  });
}
