import { type Bytes, type Marker, markerBytes, mayBeginWith, messageBytes } from "./bytes.ts";
import { type Codec, defineCodec, type Split } from "./codec.ts";
import { badMessage, requireKnownOptions, requireOneFrame } from "./refusals.ts";

/** What {@link delimited} takes. */
export interface DelimitedOptions {
  /** Begins each frame. Bytes before it are skipped. */
  start?: Marker;
  /** Ends each frame, and so cannot appear inside one. */
  end: Marker;
}

/**
 * The bytes between two markers. Writing adds the markers.
 *
 * @example
 * const mllp = delimited({ start: [0x0b], end: [0x1c, 0x0d] });
 */
export function delimited(options: DelimitedOptions): Codec<Buffer, Bytes> {
  requireKnownOptions("delimited", options, ["start", "end"]);
  const closing = markerBytes("delimited", "end", options?.end);
  const opening = options.start === undefined ? Buffer.alloc(0) : markerBytes("delimited", "start", options.start);

  function splitAt(bytes: Buffer, start: number, scanned: number): Split {
    if (!mayBeginWith(bytes, start, opening)) {
      const next = bytes.indexOf(opening.readUInt8(0), start + 1);
      return { skip: (next < 0 ? bytes.length : next) - start };
    }
    // The end marker may have begun in the bytes that were already scanned.
    const at = bytes.indexOf(closing, start + Math.max(opening.length, scanned - closing.length + 1));
    return at < 0 ? undefined : at + closing.length - start;
  }

  return defineCodec({
    splitAt,
    decode(frame) {
      requireOneFrame("delimited", splitAt, frame);
      return frame.subarray(opening.length, -closing.length);
    },
    encode(message: Bytes) {
      const frame = Buffer.concat([opening, messageBytes("delimited", message), closing]);
      if (splitAt(frame, 0, 0) === frame.length) return frame;
      throw badMessage("delimited", "the end marker would appear inside it. Escape it, or use lengthPrefixed()");
    },
    overhead: opening.length + closing.length,
  });
}
