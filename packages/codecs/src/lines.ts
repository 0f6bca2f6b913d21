import { beforeLineBreak, LF } from "./bytes.ts";
import { type Codec, defineCodec } from "./codec.ts";
import { type TextOptions, textEncoding } from "./encoding.ts";

/** Text lines. Reads LF or CRLF, and writes CRLF. Over WebSocket each message is a line, with no terminator. */
export function lines(options?: TextOptions): Codec<string> {
  const { decodeAt, encode } = textEncoding("lines", options);
  return defineCodec({
    splitAt(bytes, start, scanned) {
      const at = bytes.indexOf(LF, start + scanned);
      return at < 0 ? undefined : at + 1 - start;
    },
    decodeAt: (bytes, start, end) => decodeAt(bytes, start, beforeLineBreak(bytes, start, end)),
    encode,
    isLastFrame: () => true,
    terminator: "\r\n",
    overhead: 2,
  });
}
