import type { Writable } from "node:stream";

// `ws` exports these, but `@types/ws` leaves them out.
declare module "ws" {
  export class Receiver extends Writable {
    constructor(options: { isServer: boolean; maxPayload: number; maxFragments: number; maxBufferedChunks: number });
    /** What it holds of the frame that is arriving, and of the fragments before it. Tests hold these in place. */
    readonly _bufferedBytes: number;
    readonly _buffers: readonly Buffer[];
    readonly _messageLength: number;
    readonly _fragments: readonly Buffer[];
  }

  export const Sender: {
    frame(data: Buffer, options: { fin: boolean; opcode: number; mask: boolean; readOnly: boolean }): Buffer[];
  };

  export const subprotocol: { parse(header: string): Set<string> };
}
