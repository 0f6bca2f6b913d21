import type { Mode } from "@halfsync/app";
import { type Cut, type Flaw, type LateByteTest, Splitter } from "@halfsync/codecs/splitter";
import type { Segment } from "@halfsync/wire";

/** A live gateway queues a close alone. So a close behind other events ends the last run of a gateway that has stopped. */
export function isFinalRun(segments: readonly Segment[]): boolean {
  return segments.length > 1 && segments.at(-1)?.kind === "close";
}

/** Splits a final run's bytes by another codec, as its gateway would have. The close stays last. */
export function splitAgain(
  segments: readonly Segment[],
  { codec }: Mode,
  maxFrameBytes: number,
  isLateByte: LateByteTest | undefined,
): { segments: Segment[]; flaws: Flaw[] } {
  const splitter = new Splitter(codec, maxFrameBytes, isLateByte);
  const result: Segment[] = [];
  const flaws: Flaw[] = [];
  let at = 0;
  const add = (cut: Cut | undefined) => {
    if (cut) result.push({ kind: "frame", at, bytes: cut.bytes, bounds: cut.bounds });
    for (const flaw of cut?.flaws ?? []) flaws.push(flaw);
  };
  for (const segment of segments) {
    if (segment.kind === "frame") {
      at = segment.at;
      add(splitter.push(segment.bytes));
      continue;
    }
    if (segment.kind === "close") {
      if (segment.bytes.toString() === "client") add(splitter.end());
      // A later switch may yet make a frame of what is left over.
      if (splitter.held > 0) add({ bytes: splitter.rest, bounds: [], flaws: undefined });
      if (splitter.unfinished) flaws.push(splitter.unfinished);
    }
    result.push(segment);
  }
  return { segments: result, flaws };
}
