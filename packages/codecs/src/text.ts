import { type Codec, defineCodec } from "./codec.ts";
import { textEncoding } from "./encoding.ts";

/** Each whole WebSocket or HTTP message as a string. On a byte stream, text as it arrives, never cut inside a character. */
export function text(): Codec<string> {
  return defineCodec({
    splitAt: (bytes, start) => beforeUnfinishedCharacter(bytes, start) - start || undefined,
    ...textEncoding("text"),
    isLastFrame: () => true,
  });
}

/** In UTF-8, a character's first byte has as many leading ones as the character has bytes; the others have one. */
function beforeUnfinishedCharacter(bytes: Buffer, start: number): number {
  const end = bytes.length;
  for (let at = end - 1; at >= start && at > end - 4; at--) {
    const leadingOnes = Math.clz32(~(bytes.readUInt8(at) << 24));
    if (leadingOnes !== 1) return leadingOnes <= 4 && leadingOnes > end - at ? at : end;
  }
  return end;
}
