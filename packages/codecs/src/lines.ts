import { type Codec, defineCodec } from "./codec.ts";

const LF = 0x0a;
const CR = 0x0d;

/** Text lines. Reads LF or CRLF, and writes CRLF. Over WebSocket each message is a line, with no terminator. */
export function lines(): Codec<string> {
  return defineCodec({
    splitAt(bytes, start, scanned) {
      const at = bytes.indexOf(LF, start + scanned);
      return at < 0 ? undefined : at + 1 - start;
    },
    decodeAt(bytes, start, end) {
      if (end > start && bytes[end - 1] === LF) end -= end - start > 1 && bytes[end - 2] === CR ? 2 : 1;
      return bytes.toString(undefined, start, end);
    },
    encode: (line: string) => line,
    isLastFrame: () => true,
    terminator: "\r\n",
    overhead: 2,
  });
}
