// GT06 trackers as actors: commands wait for a device that is offline, and silence raises an alarm.
// To command one: connect(app).to({ actor: imei }).deliver(command(id, "RELAY,1#"), { id, ttlMs: 3_600_000 })
import { setTimeout as sleep } from "node:timers/promises";
import { defineApp, defineProtocol } from "halfsync";
import pg from "pg";
import { gt06 } from "../packages/demo/src/gt06-codec.ts";

const [LOGIN, HEARTBEAT, COMMAND, REPLY] = [0x01, 0x13, 0x80, 0x15];
const WITH_POSITION = [0x12, 0x16, 0x22, 0x26];
const SILENCE_MS = 10 * 60_000;

const pool = new pg.Pool({
  connectionString: process.env.DATABASE_URL,
  connectionTimeoutMillis: 5000,
  allowExitOnIdle: true,
});
pool.on("error", (error) => console.error(`An idle database connection broke: ${error.message}`));
// A callback may run twice, so each insert has a key.
const insert = (into: string, ...values: unknown[]) => pool.query(`INSERT INTO ${into} ON CONFLICT DO NOTHING`, values);

/** The device echoes the id, so that is what the packet has room for: 4 bytes, as 8 lower-case hex digits. */
export function command(id: string, text: string) {
  if (!/^[0-9a-f]{8}$/.test(id) || !/^[ -~]{1,251}$/.test(text)) throw new Error("GT06 cannot carry this id or text.");
  const body = Buffer.concat([Buffer.of(4 + text.length), Buffer.from(id, "hex"), Buffer.from(text)]);
  return { type: COMMAND, serial: 1, body };
}

let batch: { rows: object[]; stored: Promise<unknown> } | undefined;

/** Callbacks of many devices await side by side, so all positions that come within 20 ms share one insert. */
function store(device: string, body: Buffer): Promise<unknown> {
  const [[year = 0, month = 1, ...rest], flags] = [body.subarray(0, 6), body.readUInt16BE(16)];
  const degrees = (offset: number, isNegative: boolean) => body.readUInt32BE(offset) / (isNegative ? -1.8e6 : 1.8e6);
  const at = new Date(Date.UTC(2000 + year, month - 1, ...rest));
  batch ??= { rows: [], stored: sleep(20).then(flush) };
  batch.rows.push({ device, at, latitude: degrees(7, !(flags & 0x400)), longitude: degrees(11, !!(flags & 0x800)) });
  return batch.stored;
}

function flush(): Promise<unknown> {
  const rows = JSON.stringify(batch?.rows);
  batch = undefined;
  // Workers insert in one order, so that two batches with the same rows cannot deadlock.
  return insert("positions SELECT * FROM json_populate_recordset(null::positions, $1) ORDER BY device, at", rows);
}

const fleet = defineProtocol({
  // GT06 has no authentication, and whoever knows an IMEI can pose as that device. Let only your carrier reach this port.
  listen: [{ port: Number(process.env.PORT ?? 5023) }],
  codec: gt06,
  actor: {
    onTimer(device, _name, frame) {
      // A device whose frame is being retried has spoken, though its callback could not set the timer.
      if (device.isRetrying) return device.setTimer("silence", SILENCE_MS);
      return insert("alarms VALUES ($1, $2, $3)", frame.id, device.name, new Date(frame.receivedAt));
    },
    onSettled: (device, { id, outcome }) => insert("commands VALUES ($1, $2, $3)", device.name, id, outcome),
  },
  onAttach: (conn) => conn.actor.setTimer("silence", SILENCE_MS),
  async onFrame(conn, { type, body, serial }, frame) {
    const device = conn.actor;
    device?.setTimer("silence", SILENCE_MS);
    if (type === LOGIN && body.length >= 8) {
      if (!device) conn.attach(body.toString("hex", 0, 8).replace(/^0/, ""), { exclusive: true });
    } else if (!device) {
      return conn.close();
    } else if (WITH_POSITION.includes(type) && body.length >= 18) {
      await store(device.name, body);
    } else if (type === REPLY && body.length >= 5) {
      const [id, text] = [body.toString("hex", 1, 5), body.toString("latin1", 5, 1 + body.readUInt8(0))];
      await insert("commands VALUES ($1, $2, 'answered', $3)", device.name, id, text.replaceAll("\0", ""));
      return device.ack(id);
    } else if (type !== HEARTBEAT) {
      return frame.log.warn({ type }, "ignored a packet of a type that is not handled");
    }
    conn.send({ type, serial });
  },
  // A damaged frame is forgotten. One that the database never took is parked, to be replayed.
  onError: (_conn, _error, _frame, packet) => (packet === undefined ? "drop" : "continue"),
});

export default defineApp({ protocols: { fleet } });
