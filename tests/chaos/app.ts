// Whatever a callback saw goes into its effects, so the checker sees exactly what was committed.
import { setTimeout as sleep } from "node:timers/promises";
import { defineApp, defineProtocol, lines } from "@halfsync/api";
import { protocols } from "../overload/protocols.ts";
import { actors } from "./actors/protocol.ts";
import { now, OBSERVER } from "./observer.ts";
import { streams } from "./streams/protocol.ts";

const traffic = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  state: () => ({ frames: 0, said: 0, keyed: 0, padding: "" }),
  onOpen(conn) {
    // A large state travels as patches, so every second connection has one.
    if (/[02468]$/.test(conn.id)) conn.state.padding = conn.id.repeat(200);
    conn.send(`welcome ${conn.id}`);
    conn.to(OBSERVER).send(`open ${conn.id}`);
  },
  onFrame(conn, line, frame) {
    const [number, verb, argument] = line.split(" ");
    const { state } = conn;
    const isFailing = verb === "throw" && frame.attempt === 1;
    conn.send(`${isFailing ? "uncommitted" : "reply"} ${number} ${++state.frames} ${frame.id}`);
    if (isFailing) throw new Error("The first attempt fails.");
    if (verb === "wait") return sleep(Number(argument));
    if (verb === "join") conn.join(argument);
    if (verb === "quit") conn.close();
    if (verb === "key") state.keyed++;
    if (verb === "say" || verb === "key") {
      const name = `${conn.id} ${++state.said}`;
      conn.to({ group: argument }).send(`said ${name}`, verb === "key" ? { key: name } : {});
    }
  },
  onClose(conn, reason) {
    conn.to(OBSERVER).send(`close ${conn.id} ${reason} ${conn.state.frames} ${conn.state.keyed}`);
  },
});

const observer = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  idleTimeoutMs: Infinity,
  onOpen(conn) {
    conn.bind("observer");
    conn.send("ready");
  },
  onFrame: (conn, line) => conn.send(line),
});

const { abused, impatient, other } = protocols;

export default defineApp({
  protocols: { traffic, actors, streams, observer, abused, impatient, other },
  async onCompletion({ key, written, protocol }, server) {
    if (protocol !== "traffic") return;
    const startedAt = now();
    await sleep(1);
    server.to(OBSERVER).send(`completion ${key} ${startedAt} ${now()} ${written.join()}`);
  },
});
