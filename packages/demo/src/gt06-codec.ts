import { defineCodec, HalfsyncError, type Split } from "halfsync";

/** One packet from a GT06 tracker, or to it. An answer repeats the type and serial, with no body. */
export interface Packet {
  type: number;
  body: Buffer;
  serial: number;
}

// A frame: 78 78 and a 1-byte length, or 79 79 and a 2-byte one; type, body, serial, CRC; then 0D 0A.
const SHORT = 0x78;
const LONG = 0x79;
const STOP = 0x0d0a;
/** The length also counts the type, the serial and the CRC. */
const AROUND_BODY = 5;

const lengthSize = (start: number | undefined) => (start === SHORT ? 1 : 2);

function split(bytes: Buffer): Split {
  const start = bytes.findIndex((byte) => byte === SHORT || byte === LONG);
  if (start !== 0) return { skip: start < 0 ? bytes.length : start };
  if (bytes.length < 4) return undefined;
  if (bytes[1] !== bytes[0]) return { skip: 1 };
  const size = lengthSize(bytes[0]);
  return 2 + size + bytes.readUIntBE(2, size) + 2;
}

function decode(frame: Buffer): Packet {
  const typeAt = 2 + lengthSize(frame[0]);
  const crcAt = frame.length - 4;
  const serialAt = crcAt - 2;
  if (serialAt <= typeAt || split(frame) !== frame.length || frame.readUInt16BE(crcAt + 2) !== STOP) {
    throw new HalfsyncError("HS_BAD_FRAME", "A GT06 frame does not match its length. Check the device's protocol.");
  }
  if (frame.readUInt16BE(crcAt) !== crc16(frame.subarray(2, crcAt))) {
    throw new HalfsyncError("HS_BAD_FRAME", "A GT06 frame has the wrong CRC. Check the device's protocol.");
  }
  return {
    type: frame.readUInt8(typeAt),
    body: frame.subarray(typeAt + 1, serialAt),
    serial: frame.readUInt16BE(serialAt),
  };
}

function encode({ type, serial, body = Buffer.alloc(0) }: Omit<Packet, "body"> & { body?: Uint8Array }): Buffer {
  const length = body.length + AROUND_BODY;
  if (!(body instanceof Uint8Array) || type !== (type & 0xff) || serial !== (serial & 0xffff) || length > 0xffff) {
    throw new HalfsyncError(
      "HS_BAD_MESSAGE",
      "A GT06 packet needs a 1-byte type, a 2-byte serial and 0 to 65,530 bytes of body.",
    );
  }
  const [start, field] = length <= 0xff ? [SHORT, [length]] : [LONG, twoBytes(length)];
  const checked = Buffer.from([...field, type, ...body, ...twoBytes(serial)]);
  return Buffer.from([start, start, ...checked, ...twoBytes(crc16(checked)), ...twoBytes(STOP)]);
}

const twoBytes = (value: number) => [value >> 8, value & 0xff];

/** CRC-16/X-25, which the GT06 manual calls CRC-ITU. */
function crc16(bytes: Buffer): number {
  let crc = 0xffff;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ 0x8408 : crc >> 1;
  }
  return crc ^ 0xffff;
}

/** The framing of GT06 GPS trackers. Bytes between frames are skipped. */
export const gt06 = defineCodec({ split, decode, encode });
