import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineApp, defineProtocol, lines } from "halfsync";

const print = (event) => console.log(JSON.stringify(event));

/** What a frame's first word asks for, before the frame is answered. A `gate` is a file that a test creates. */
const VERBS = {
  wait(conn, ms, frame) {
    // This tells a test which process has the frame.
    print({ waiting: frame.id, frames: conn.state.frames });
    return sleep(Number(ms));
  },
  /** Awaits the gate, and then a second more. */
  async hold(_conn, gate, { signal }) {
    print({ holding: true });
    while (!existsSync(gate) && !signal.aborted) await sleep(100);
    await sleep(1000);
  },
  compute(_conn, ms) {
    for (const until = performance.now() + Number(ms); performance.now() < until; );
  },
  /** Fails until the gate exists. */
  need(_conn, gate) {
    if (!existsSync(gate)) throw new Error("The dependency is away.");
  },
  /** Fails once, and succeeds in the retry. */
  stumble(_conn, _argument, { attempt }) {
    if (attempt === 1) throw new Error("The first attempt fails.");
  },
  /** Is given up at once, and succeeds in a replay. */
  park(conn, _argument, { replayed }) {
    if (!replayed) conn.join("");
  },
  /** Sends a keyed message to every other connection. */
  tell: (conn, key) => conn.to({ group: "all", except: conn.id }).send("told", { key }),
  large: (conn, size) => conn.send("x".repeat(Number(size))),
  login: (conn, user) => conn.bind(user, { exclusive: true }),
  bind: (conn, user) => conn.bind(user),
  /** Sends a message of its own to each of several users. */
  whisper(conn, users) {
    for (const user of users.split(",")) conn.to({ user }).send(`for ${user}`, { key: user });
  },
  switch: (conn) => conn.switchMode("second"),
  /** Makes the state large. Each line that it keeps is as long as the last, and differs from all before. */
  remember(conn, count = 1) {
    conn.state.lines ??= [];
    for (let left = Number(count); left > 0; left--)
      conn.state.lines.push(`${conn.state.frames} ${left} `.padEnd(64, "x"));
    conn.state.lines = conn.state.lines.slice(-200);
  },
  nest(conn, depth) {
    conn.state.document = JSON.parse("[".repeat(depth) + "]".repeat(depth));
  },
};

function onFrame(conn, line, frame) {
  const [verb, argument] = line.split(" ");
  conn.state.frames++;
  if (process.env.HAS_BAD_STATE) conn.state.home = new URL("https://example.com/");
  if (frame.replayed) print({ replayed: frame.id, frames: conn.state.frames });
  const answer = () => conn.send(`${conn.state.frames} ${line.slice(0, 20)}`);
  const waiting = VERBS[verb]?.(conn, argument, frame);
  return waiting instanceof Promise ? waiting.then(answer) : answer();
}

const counter = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  modes: { second: { codec: lines(), onFrame } },
  state: () => ({ frames: 0 }),
  ...(process.env.PARKS_MISTAKES && { retry: ({ code }) => code !== "HS_BAD_ARGUMENT" && 50 }),
  onOpen(conn) {
    conn.join("all");
    conn.send(conn.id);
  },
  onFrame,
  onClose: (conn, reason) => print({ closed: conn.id, reason, frames: conn.state.frames }),
});

const newer = defineProtocol({ listen: [{ port: 0 }], codec: lines(), onFrame: (conn) => conn.send(`${process.pid}`) });

export default defineApp({
  protocols: process.env.IS_OLD_RELEASE ? { counter } : { counter, newer },
  onCompletion({ key, written, failed, sender }, server) {
    server.to({ connection: sender }).send(`completed ${key} written=${written} failed=${failed}`);
  },
});
