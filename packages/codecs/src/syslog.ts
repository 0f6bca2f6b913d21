import { beforeLineBreak, CR, LF, NUL } from "./bytes.ts";
import { type Codec, defineCodec, type Split } from "./codec.ts";
import { type TextOptions, textEncoding } from "./encoding.ts";
import { skipFiller } from "./filler.ts";
import { badMessage, requireOneFrame } from "./refusals.ts";

const SPACE = 0x20;
const ZERO = 0x30;
const NINE = 0x39;
const MAX_DIGITS = 15;

/**
 * Syslog over TCP (RFC 6587). Each message may be counted (`5 <13>a`) or ended by LF, CRLF or NUL,
 * and the last may be left unterminated. Writes counted messages.
 */
export function syslog(options?: TextOptions): Codec<string> {
  const { decodeAt, encode } = textEncoding("syslog", options);
  const messages = defineCodec({
    splitAt,
    decodeAt(bytes, start, end) {
      const digits = countDigits(bytes, start, end);
      if (isCounted(bytes, start, end, digits)) {
        requireOneFrame("syslog", splitAt, bytes.subarray(start, end));
        return decodeAt(bytes, start + digits + 1, end);
      }
      return decodeAt(
        bytes,
        start,
        end > start && bytes[end - 1] === NUL ? end - 1 : beforeLineBreak(bytes, start, end),
      );
    },
    encode(message: string) {
      const body = encode(message);
      if (body.length === 0) throw badMessage("syslog", "it is empty, and a count cannot be 0. Send some text");
      const count = `${Buffer.byteLength(body)} `;
      return typeof body === "string" ? count + body : Buffer.concat([Buffer.from(count), body]);
    },
    // A counted message that stops short, even within its count, is known to be incomplete.
    isLastFrame(rest) {
      const digits = countDigits(rest, 0, rest.length);
      return digits < rest.length && !isCounted(rest, 0, rest.length, digits);
    },
    overhead: "1048576 ".length,
  });
  return skipFiller(messages, [NUL, CR, LF]);
}

function splitAt(bytes: Buffer, start: number, scanned: number): Split {
  const digits = countDigits(bytes, start, bytes.length);
  if (isCounted(bytes, start, bytes.length, digits)) {
    return digits + 1 + Number(bytes.toString("latin1", start, start + digits));
  }
  // One pass for both: indexOf, for the terminator that a sender never uses, would cross all the frames behind this one.
  for (let at = start + scanned; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === LF || byte === NUL) return at + 1 - start;
  }
  return undefined;
}

/** How many bytes from `start` on could be a count, which has no leading zero. */
function countDigits(bytes: Buffer, start: number, end: number): number {
  if (bytes[start] === ZERO) return 0;
  const last = Math.min(end, start + MAX_DIGITS);
  let at = start;
  while (at < last && bytes.readUInt8(at) >= ZERO && bytes.readUInt8(at) <= NINE) at++;
  return at - start;
}

function isCounted(bytes: Buffer, start: number, end: number, digits: number): boolean {
  return digits > 0 && start + digits < end && bytes[start + digits] === SPACE;
}
