export { type Codec, type CodecDefinition, defineCodec, type Split } from "./codec.ts";
export { lines } from "./lines.ts";
