import { test } from "node:test";
import * as fc from "fast-check";
import { checkCodec } from "./check.ts";
import { delimited, lines, skipFiller, syslog } from "./index.ts";

const mllp = delimited({ start: [0x0b], end: [0x1c, 0x0d] });

function canWrite(codec, message) {
  try {
    codec.encode(message);
    return true;
  } catch {
    return false;
  }
}

// Each row: a codec, the bytes that its messages are made of, which include parts of its markers, and how many
// other frames the damage may cost.
const codecs = {
  MLLP: [mllp, "ab\x1c\r", 0],
  "MLLP with filler": [skipFiller(mllp, "\r\n"), "ab\x1c\r\n", 0],
  "STX and ETX": [delimited({ start: [2], end: [3] }), "ab\0", 0],
  "markers of several bytes": [delimited({ start: "<m>", end: "</m>" }), "a<>/m", 0],
  "a start that repeats a byte": [delimited({ start: "$$", end: "\r\n" }), "$a\r\n", 0],
  "one marker for both": [delimited({ start: "~", end: "~" }), "ab}", 1],
};

for (const [name, [codec, alphabet, mayLose]] of Object.entries(codecs)) {
  test(`damage to one frame spares the others, however the stream is cut: ${name}`, async () => {
    const message = fc
      .string({ unit: fc.constantFrom(...alphabet) })
      .filter((text) => canWrite(codec, text))
      .map((text) => Buffer.from(text));
    const property = fc.property(fc.array(message, { minLength: 3, maxLength: 6 }), fc.nat(), (messages, seed) =>
      checkCodec(codec, { messages, seed, recovers: true, mayLose }),
    );
    await fc.assert(property, { seed: 1, numRuns: 10 });
  });
}

test("a line that is damaged takes only the next with it", () => {
  for (const codec of [lines(), lines({ end: "any" }), syslog({ framing: "terminated" })]) {
    checkCodec(codec, { messages: ["<1>a", "<2>bb", "<3>c", "<4>d"], recovers: true, mayLose: 1 });
  }
});
