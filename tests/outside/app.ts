import { connect, defineApp, defineProtocol, lengthPrefixed, lines } from "halfsync";

const print = (fields) => console.log(JSON.stringify(fields));
/** Set in the processes that stand for a deploy of the fix. */
const isFixed = process.env.FIXED === "1";

/** The callback of a `wait` line awaits this, until another connection says `open`. */
const gate = Promise.withResolvers();

/** Each line is a verb and its arguments. Every line that is handled gets `ok`, unless it says otherwise. */
const device = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  state: () => ({ lines: 0 }),
  retry: () => false,
  onOpen: (conn) => conn.send(conn.id),
  async onFrame(conn, line, frame) {
    const [verb, name, ...rest] = line.split(" ");
    const text = rest.join(" ");
    if (frame.replayed) print({ replayed: line, id: frame.id, lines: conn.state.lines });
    if (/^(bad|fatal)/.test(verb) && !isFixed) throw new Error(`cannot handle ${line}`);
    if (verb === "echo") return conn.send([name, ...rest].join(" "));
    if (verb === "answer")
      conn.answer(name, text === "rich" ? { bytes: Buffer.of(0, 255), seen: new Set([1n]) } : text);
    if (verb === "wait") {
      print({ msg: "waiting" });
      await gate.promise;
    }
    if (verb === "open") gate.resolve();
    if (verb === "grow") conn.state.padding = "x".repeat(Number(name));
    if (verb === "bind") conn.bind(name);
    if (verb === "login") conn.bind(name, { exclusive: true });
    if (verb === "join") conn.join(name);
    if (verb === "shout") conn.to({ group: name }).send(text, { key: text });
    if (verb === "ask") {
      const asking = client.to({ [name]: text }).ask("ping", { token: "inner" });
      return conn.send(await asking.catch((error) => error.code));
    }
    conn.state.lines++;
    conn.send("ok");
  },
  onError: (_conn, _error, _frame, line) => (line.startsWith("bad") ? "continue" : undefined),
  onClose: (conn, reason) => print({ closed: conn.id, reason }),
});

/** Frames are a length byte and a body. The first body is the user. It takes bytes only. */
const binary = defineProtocol({
  listen: [{ port: 0 }],
  codec: lengthPrefixed({ size: 1 }).map({
    decode: (bytes) => bytes,
    encode(bytes) {
      if (bytes instanceof Uint8Array) return bytes;
      throw new Error("Only bytes will do.");
    },
  }),
  onFrame(conn, bytes) {
    conn.bind(bytes.toString());
    conn.write(Buffer.from(`${conn.id}\n`));
  },
});

const app = defineApp({
  protocols: { device, binary },
  retry: () => false,
  onCompletion(completion) {
    if (completion.key.startsWith("bad") && !isFixed) throw new Error("cannot complete");
    print({ completion });
  },
});

const client = connect(app);
export default app;
