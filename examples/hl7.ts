// Receives HL7 v2 over MLLP into a folder: AA once a message is on disk, AR if it is not HL7, AE if it cannot be stored.
import { rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { defineApp, defineProtocol, delimited } from "halfsync";

const INBOX = process.env.INBOX ?? ".";

/** Latin-1 keeps every byte, whatever character set the message declares. */
const mllp = delimited({ start: [0x0b], end: [0x1c, 0x0d] }).map({
  decode: (bytes) => bytes.toString("latin1"),
  encode: (text: string) => Buffer.from(text, "latin1"),
});

/** The header's fields under their HL7 numbers, from MSH-1, the separator, on. None if there is no header. */
function headerOf(message: string): string[] {
  const [line, separator] = /^MSH([!-~])[^\r\n]*/.exec(message) ?? [];
  return line && separator ? ["MSH", separator, ...line.split(separator).slice(1)] : [];
}

function acknowledge(message: string, code: "AA" | "AE" | "AR"): string {
  const [, separator = "|", escapes = "^~\\&", app, site, ourApp, ourSite, , , , id, use = "P", version = "2.5"] =
    headerOf(message);
  const now = `${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}+0000`;
  const header = ["MSH", escapes, ourApp, ourSite, app, site, now, "", "ACK", id || "0", use, version];
  return `${header.join(separator)}\r${["MSA", code, id].join(separator)}\r`;
}

const hl7 = defineProtocol({
  listen: [{ port: Number(process.env.PORT ?? 2575) }],
  codec: mllp,
  idleTimeoutMs: Infinity,
  async onFrame(conn, message, frame) {
    const controlId = headerOf(message)[10];
    if (!controlId) return conn.send(acknowledge(message, "AR"));
    // A second run of this callback writes the same file, and whoever reads the folder never sees half of one.
    const path = join(INBOX, frame.id);
    await writeFile(`${path}.part`, message, { encoding: "latin1", flush: true, mode: 0o600 });
    await rename(`${path}.part`, `${path}.hl7`);
    conn.send(acknowledge(message, "AA"));
  },
  // The sender waits only so long for its answer, so give up early and say so.
  retry: (_error, frame) => frame.attempt < 3 && 1000,
  onError(conn, _error, _frame, message) {
    conn.send(acknowledge(String(message), "AE"));
    // After a NAK the message is the sender's to send again.
    return "drop";
  },
});

export default defineApp({ protocols: { hl7 } });
