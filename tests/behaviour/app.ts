import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineApp, defineCodec, defineProtocol, lengthPrefixed, lines } from "halfsync";

/** Tests read these lines from the process's output: they show what ran, committed or not. */
const note = (event, fields = {}) =>
  console.log(JSON.stringify({ event, pid: process.pid, at: Date.now(), ...fields }));
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(ms));
const listen = [{ port: 0 }];

/** Hundreds of callbacks may wait for one file, so they share one loop. */
const waits = new Map();

function waitForFile(path) {
  const poll = async () => {
    while (!existsSync(path)) await sleep(20);
    waits.delete(path);
  };
  if (existsSync(path)) return Promise.resolve();
  if (!waits.has(path)) waits.set(path, poll());
  return waits.get(path);
}

/** Each line is a verb and its arguments. */
const VERBS = {
  echo: (conn, _, ...words) => conn.send(words.join(" ")),
  count: (conn) => conn.send(String(++conn.state.count)),
  id: (conn, frame) => conn.send(frame.id),
  when: (conn, frame) => conn.send(String(frame.receivedAt)),
  peer: (conn) => conn.send(`${conn.remoteAddress} ${conn.remotePort}`),
  async jitter(conn, _, n) {
    const before = conn.state.count;
    if (Math.random() < 0.5) await sleep(Math.random() * 4);
    conn.state.count = before + 1;
    conn.send(`${n} ${conn.state.count} ${process.pid}`);
  },
  async gate(conn, frame, path) {
    note("waiting", { id: frame.id });
    await waitForFile(path);
    conn.send("passed");
  },
  block(conn, frame, ms) {
    const from = Date.now();
    block(ms);
    note("blocked", { id: frame.id, from });
    conn.send(`blocked ${process.pid}`);
  },
  big: (conn, _, size) => conn.send("x".repeat(Number(size))),
  quit(conn) {
    conn.send("bye");
    conn.close();
  },
  keep(conn) {
    const kept = { map: new Map([[1, new Set(["a"])]]), date: new Date(5), bytes: Buffer.from("hi"), big: 7n };
    conn.state.kept = Object.assign(kept, { self: kept });
    conn.send("kept");
  },
  recall(conn) {
    const { map, date, bytes, big, self } = conn.state.kept;
    conn.send([map.get(1).has("a"), date.getTime(), bytes.toString(), big, self === conn.state.kept].join(" "));
  },
  keepInstance(conn) {
    conn.state.url = new URL("https://example.com");
    conn.send("kept");
  },

  join: (conn, _, group) => conn.join(group),
  leave: (conn, _, group) => conn.leave(group),
  bind: (conn, _, user, exclusive) => conn.bind(user, { exclusive: Boolean(exclusive) }),
  to: (conn, _, target, text, key) => conn.to(JSON.parse(target)).send(text, { key }),
  shout: (conn, _, group, size, key) => conn.to({ group, except: conn.id }).send("x".repeat(Number(size)), { key }),
  kick: (conn, _, target) => conn.to(JSON.parse(target)).close(),
  keyed: (conn, _, key) => conn.send(key, { key }),
  timer: (conn, _, name, ms) => conn.setTimer(name, Number(ms)),
  clear: (conn, _, name) => conn.clearTimer(name),
  binary: (conn) => conn.switchMode("binary"),

  /** Fails until the given attempt, each time after sending and changing the state. */
  flaky(conn, frame, attempts) {
    note("attempt", { id: frame.id, attempt: frame.attempt, count: conn.state.count });
    conn.send(`flaky ${frame.attempt} ${++conn.state.count}`);
    if (frame.attempt < Number(attempts)) throw Object.assign(new Error("not yet"), { isTransient: true });
  },
  /** Fails until a file exists. */
  outage(conn, frame, path) {
    note("attempt", { id: frame.id, attempt: frame.attempt });
    if (!existsSync(path)) throw Object.assign(new Error("the database is away"), { isTransient: true });
    conn.send("stored");
  },
  fail(conn, _, verdict) {
    conn.send("never seen");
    throw Object.assign(new Error("for good"), { verdict });
  },
  async hang(conn, frame) {
    if (frame.attempt > 1) return conn.send(`attempt ${frame.attempt} count ${conn.state.count}`);
    conn.state.count = 99;
    await new Promise((resolve) => frame.signal.addEventListener("abort", resolve));
    try {
      conn.send("too late");
    } catch (error) {
      note("lateSend", { id: frame.id, reason: frame.signal.reason.code, code: error.code });
    }
  },
  stray(conn) {
    void Promise.reject(new Error("nobody awaits this"));
    conn.send("strayed");
  },
  spin: () => block(Infinity),
  exit: () => process.exit(1),
  async exitLater() {
    await sleep(1);
    process.exit(1);
  },
  die: () => process.kill(process.pid, "SIGKILL"),
};

const main = defineProtocol({
  listen,
  codec: lines(),
  state: () => ({ count: 0 }),
  modes: {
    binary: {
      codec: lengthPrefixed({ size: 1 }),
      onFrame(conn, bytes) {
        conn.send(`binary ${bytes.toString("hex")}`);
        conn.switchMode();
      },
    },
  },
  onOpen: (conn) => conn.send(conn.id),
  onFrame(conn, line, frame) {
    // Several verbs joined by " + " run in one callback.
    const calls = line.split(" + ").map((call) => call.split(" "));
    return calls.map(([verb, ...args]) => VERBS[verb](conn, frame, ...args)).at(-1);
  },
  onTimer: (conn, name) => conn.send(`timer ${name} ${conn.state.count}`),
  retry: (error, frame) => (error.isTransient || (error.code === "HS_TIMEOUT" && frame.attempt < 2) ? 20 : false),
  onError(conn, error, _, message) {
    conn.send(`refused ${error.code ?? message}`);
    return error.code ? "continue" : error.verdict;
  },
  onClose: (conn, reason, frame) => note("close", { conn: conn.id, reason, count: conn.state.count, id: frame.id }),
});

/** Lines of JSON. Its `split` throws at a leading `!`, and makes no progress at a leading `0`. */
const strictCodec = defineCodec({
  split(bytes) {
    if (bytes[0] === 0x21) throw new Error(`cannot split ${bytes}`);
    return bytes[0] === 0x30 ? 0 : lines().splitAt(bytes, 0, 0);
  },
  decode: (frame) => JSON.parse(frame.toString()),
  encode: (message) => `${typeof message === "string" ? message : JSON.stringify(message)}\n`,
});

let completing = 0;

export default defineApp({
  protocols: {
    main,
    shortTimeout: { ...main, timeoutMs: 1000 },
    small: { ...main, maxFrameBytes: 32, maxConnections: 2, refusal: "full" },
    shortIdle: { ...main, idleTimeoutMs: 300 },
    withOnIdle: { ...main, idleTimeoutMs: 300, onIdle: (conn) => conn.send("still there?") },
    strict: { ...main, codec: strictCodec, retry: undefined, onFrame: (conn, message) => conn.send(message) },
    refusing: {
      ...main,
      async onOpen(conn) {
        await sleep(50);
        conn.send(conn.id);
        conn.close();
      },
    },
    bulk: {
      ...main,
      onFrame: undefined,
      async onFrames(conn, messages, frames) {
        if (messages[0].startsWith("gate")) await waitForFile(messages[0].split(" ")[1]);
        if (messages.includes("bad")) throw Object.assign(new Error("a bad row"), { verdict: "continue" });
        if (new Set(frames.map((frame) => frame.id)).size === messages.length) conn.send(messages.join(","));
      },
    },
  },
  onStart: () => note("start"),
  onStop: () => note("stop"),
  retry: (error) => (error.isTransient ? 20 : false),
  async onCompletion({ key, written, failed, sender }, server, frame) {
    const [from, overlaps] = [performance.timeOrigin + performance.now(), completing++];
    if (key.startsWith("slow")) await sleep(5);
    completing--;
    if (key.startsWith("outage:") && !existsSync(key.slice(7))) throw Object.assign(new Error(), { isTransient: true });
    if (key === "doomed") throw new Error("for good");
    note("completion", { key, from, to: performance.timeOrigin + performance.now(), overlaps, id: frame.id });
    server.to({ connection: sender }).send(JSON.stringify({ key, written: written.sort(), failed }));
  },
});
