// As much of RESP2 as it takes to stand between a client and Redis. Replies are passed on as the bytes that they are.

const [BULK, ARRAY] = [..."$*"].map((mark) => mark.charCodeAt(0));

/** Reads the value at `start`, and returns where it ends, or -1 if it is incomplete. Its strings go into `strings`. */
export function scan(bytes, start, strings?) {
  let at = start;
  for (let left = 1; left > 0; left--) {
    const lineEnd = bytes.indexOf(10, at);
    if (lineEnd < 0) return -1;
    const [type, line] = [bytes[at], at + 1];
    at = lineEnd + 1;
    if (type !== BULK && type !== ARRAY) continue;
    const size = Number(bytes.latin1Slice(line, lineEnd - 1));
    if (size < 0) continue;
    if (type === ARRAY) left += size;
    else {
      strings?.push(bytes.subarray(at, at + size));
      at += size + 2;
    }
  }
  return at <= bytes.length ? at : -1;
}

/** The strings of a whole reply, however it nests them. */
export function stringsOf(reply) {
  const strings = [];
  scan(reply, 0, strings);
  return strings;
}

export const bulk = (text) => `$${Buffer.byteLength(text)}\r\n${text}\r\n`;

/** With an empty `head`, it gives the words alone. */
export function encodeCommand(words, head = `*${words.length}\r\n`) {
  const encode = (word) =>
    Buffer.isBuffer(word)
      ? [Buffer.from(`$${word.length}\r\n`), word, Buffer.from("\r\n")]
      : Buffer.from(bulk(`${word}`));
  return Buffer.concat([Buffer.from(head), ...words.flatMap(encode)]);
}
