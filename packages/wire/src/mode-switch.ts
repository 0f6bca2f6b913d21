/**
 * A switch of mode voids the way that the bytes behind its event were split:
 *
 * 1. The old codec says which {@link lateBytesAfter late bytes} would still belong to the frame that switched.
 * 2. What lies behind is {@link unsplit}: it loses its frames, and its first byte if that is a late one.
 * 3. The new codec {@link splitAgain splits it again}. Events that are no frames keep their places among the reads.
 *
 * A gateway does all three. Once it has stopped, a worker does, or the reaper, which has no codec, does the second.
 */
import type { Mode } from "@halfsync/app";
import { type Cut, type PlacedFlaw, Splitter } from "@halfsync/codecs/splitter";
import type { Segment } from "./batch.ts";

const EVERY_BYTE = Array.from({ length: 256 }, (_, byte) => byte);

/** How the bytes behind a switch are to be read. */
export interface NewFraming {
  codec: Mode["codec"];
  maxFrameBytes: number;
  lateBytes: Buffer | undefined;
  /** The peer has stopped sending, so the last bytes may be a frame without a terminator. */
  hasEnded: boolean;
}

export interface SplitStream {
  segments: (Segment & { flaws?: PlacedFlaw[] | undefined })[];
  /** It holds the unfinished frame, and takes any further reads. */
  splitter: Splitter;
  /** When the last bytes were read. */
  readAt: number;
  /** No byte has come since the switch, so the next may still be a late one. */
  awaitsLateByte: boolean;
}

const hasBytes = ({ kind, bytes }: Segment) => kind === "frame" && bytes.length > 0;

/** The bytes that would complete the terminator of a frame that ended with `last`, such as the LF of a CRLF. */
export function lateBytesAfter({ extendsTerminator }: Mode["codec"], last: number | undefined): Buffer | undefined {
  if (!extendsTerminator || last === undefined) return undefined;
  try {
    const bytes = EVERY_BYTE.filter((next) => extendsTerminator(last, next));
    return bytes.length > 0 ? Buffer.from(bytes) : undefined;
  } catch {
    // The switch has been made and cannot fail, and this codec is no longer in force.
    return undefined;
  }
}

export function unsplit(segments: readonly Segment[], lateBytes: Buffer | undefined): Segment[] {
  const first = segments.find(hasBytes);
  return segments.map((segment) => {
    if (segment.kind !== "frame") return segment;
    const isLate = segment === first && lateBytes?.includes(segment.bytes[0] as number);
    return { kind: "frame", at: segment.at, bytes: segment.bytes.subarray(isLate ? 1 : 0), bounds: [] };
  });
}

export function splitAgain(behind: readonly Segment[], framing: NewFraming): SplitStream {
  const { codec, maxFrameBytes, lateBytes, hasEnded } = framing;
  const owed = behind.some(hasBytes) ? undefined : lateBytes;
  const splitter = new Splitter(codec, maxFrameBytes, owed && ((next) => owed.includes(next)));
  const split: SplitStream = { segments: [], splitter, readAt: 0, awaitsLateByte: owed !== undefined };
  const add = (cut: Cut | undefined) => cut && split.segments.push({ kind: "frame", at: split.readAt, ...cut });
  for (const segment of unsplit(behind, lateBytes)) {
    if (segment.kind !== "frame") {
      split.segments.push(segment);
      continue;
    }
    split.readAt = segment.at;
    add(splitter.push(segment.bytes));
  }
  if (hasEnded) add(splitter.end());
  return split;
}

/** The unfinished frame, if there is one, as a segment with no event. A later switch may yet make a frame of it. */
export function unfinishedSegments({ rest }: Splitter, readAt: number): Segment[] {
  return rest.length > 0 ? [{ kind: "frame", at: readAt, bytes: rest, bounds: [] }] : [];
}
