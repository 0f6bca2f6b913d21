/** Not zero, which `ws` would not bother to unmask. */
const MASK = Buffer.from([0x37, 0xfa, 0x21, 0x3d]);

/** The first byte of a whole frame of each kind (RFC 6455, section 5.2). */
export const FIRST_BYTE = { text: 0x81, ping: 0x89, pong: 0x8a } as const;

/** A WebSocket frame of less than 64 KiB, as a server writes it. */
export function serverFrame(payload: Uint8Array, first: number = FIRST_BYTE.text): Buffer {
  const { length } = payload;
  const header = length < 126 ? [first, length] : [first, 126, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from(header), payload]);
}

/** The same frame as a client writes it: masked. */
export function clientFrame(payload: Uint8Array, first: number = FIRST_BYTE.text): Buffer {
  const frame = serverFrame(payload, first);
  const header = frame.subarray(0, frame.length - payload.length);
  header.writeUInt8(header.readUInt8(1) | 0x80, 1);
  return Buffer.concat([header, MASK, payload.map((byte, at) => byte ^ MASK.readUInt8(at % 4))]);
}
