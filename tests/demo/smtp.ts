import { createHash } from "node:crypto";

/** The demo's reply to a mail with this body. */
export const took = (body) =>
  `250 Took ${body.length} bytes, SHA-256 ${createHash("sha256").update(body, "latin1").digest("hex")}`;
