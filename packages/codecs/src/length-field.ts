import { badOption } from "./refusals.ts";

/** How a length of a fixed size is written: in binary, or as decimal digits padded with zeros. */
export type LengthFormat = "big-endian" | "little-endian" | "ascii";

/** One way to write a frame's length. */
export interface LengthField {
  readonly maxSize: number;
  readonly maxLength: number;
  /** Returns `undefined` until the whole field has arrived. */
  read(bytes: Buffer, at: number): { length: number; size: number } | { fatal: string } | undefined;
  write(length: number): Uint8Array;
}

const ZERO = 0x30;

/** LEB128, as in MQTT and Protocol Buffers: seven bits a byte, lowest first, with the top bit set on all but the last. */
const varint: LengthField = {
  maxSize: 5,
  maxLength: 128 ** 5 - 1,
  read(bytes, at) {
    let length = 0;
    for (let index = 0; index < varint.maxSize; index++) {
      const byte = bytes[at + index];
      if (byte === undefined) return undefined;
      length += (byte % 128) * 128 ** index;
      if (byte < 128) return { length, size: index + 1 };
    }
    return { fatal: `a varint length runs past ${varint.maxSize} bytes` };
  },
  write(length) {
    const field: number[] = [];
    for (; length >= 128; length = Math.floor(length / 128)) field.push(128 + (length % 128));
    return Uint8Array.of(...field, length);
  },
};

/** Binary and ASCII lengths are both `size` digits, in base 256 or 10. */
function digits(size: number, format: LengthFormat): LengthField {
  const [base, zero] = format === "ascii" ? [10, ZERO] : [256, 0];
  const place = (index: number) => (format === "little-endian" ? index : size - 1 - index);
  const weights = Array.from({ length: size }, (_, index) => base ** place(index));
  return {
    maxSize: size,
    maxLength: base ** size - 1,
    read(bytes, at) {
      let length = 0;
      for (const weight of weights) {
        const byte = bytes[at++];
        if (byte === undefined) return undefined;
        if (byte < zero || byte >= zero + base) return { fatal: "a length field holds a byte that is not a digit" };
        length += (byte - zero) * weight;
      }
      return { length, size };
    },
    write: (length) => Buffer.from(weights.map((weight) => zero + (Math.floor(length / weight) % base))),
  };
}

export function lengthField(size: number | "varint", format: LengthFormat | undefined): LengthField {
  if (size === "varint") {
    if (format === undefined) return varint;
    throw badOption("lengthPrefixed", 'a size of "varint" takes no format');
  }
  format ??= "big-endian";
  if (!["big-endian", "little-endian", "ascii"].includes(format)) {
    throw badOption("lengthPrefixed", `format must be "big-endian", "little-endian" or "ascii", not "${format}"`);
  }
  const largest = format === "ascii" ? 15 : 8;
  if (Number.isInteger(size) && size >= 1 && size <= largest) return digits(size, format);
  throw badOption("lengthPrefixed", `size must be a number of bytes from 1 to ${largest}, or "varint"`);
}
