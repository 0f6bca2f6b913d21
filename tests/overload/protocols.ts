// Each frame is a line of JSON: a verb, and its argument.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineProtocol, jsonLines } from "@halfsync/api";

const print = (event) => console.log(JSON.stringify(event));

/**
 * A file exists for as long as the abuse lasts. After that, dependencies are back and callbacks are cheap: every frame
 * that was received must still be handled, and recovery should time halfsync, not the app's own backlog.
 */
export const isAbuseOn = () => existsSync(process.env.ABUSE_FLAG);

export function queryDatabase() {
  if (isAbuseOn()) throw new Error("The database is away.");
}

const filler = (size) => "x".repeat(isAbuseOn() ? size : 1);

/** More would outgrow the limit on one connection's state, and that frame would be retried for 15 minutes. */
const MOST_KEPT = 8;

/** A verb's return value is the reply, and "ok" if it has none. */
const VERBS = {
  ping() {},
  spin(_conn, ms) {
    const end = performance.now() + (isAbuseOn() ? ms : 0);
    while (performance.now() < end);
  },
  query: queryDatabase,
  fetch: (_conn, size) => filler(size),
  fetchSlowly: (_conn, size) => sleep(500).then(() => filler(size)),
  keep({ state }, size) {
    state.kept.push(Buffer.alloc(size, 1));
    if (!isAbuseOn()) state.kept = state.kept.slice(-MOST_KEPT);
  },
  join: (conn) => conn.join("room"),
  publish: (conn, size) => conn.to({ group: "room" }).send(filler(size)),
  confirm: (conn, key) => conn.to({ group: "room" }).send("confirmed", { key }),
  setTimers(conn, count) {
    for (let index = 0; index < count; index++) conn.setTimer(`timer-${index}`, 1);
  },
};

const protocol = (options = {}) =>
  defineProtocol({
    listen: [{ port: 0 }],
    codec: jsonLines(),
    state: () => ({ kept: [] }),
    onFrame(conn, [verb, argument]) {
      if (process.env.IS_BAD_RELEASE) throw new Error("This release is broken.");
      const answer = (reply = "ok") => conn.send(reply);
      const reply = VERBS[verb](conn, argument);
      return reply instanceof Promise ? reply.then(answer) : answer(reply);
    },
    onTimer(conn, name) {
      if (isAbuseOn()) conn.setTimer(name, 1);
      if (name === "timer-0") conn.send("tick");
    },
    onClose(conn, reason) {
      if (reason !== "gateway-lost" || conn.state.kept.length === 0) return;
      print({ saving: conn.id });
      queryDatabase();
    },
    ...options,
  });

export const protocols = {
  /** Abusers connect to this, unless they need one of the last two. */
  abused: protocol(),
  other: protocol(),
  /** It parks a frame at its first failure, as any protocol does once an outage has outlasted its retries. */
  impatient: protocol({ retry: (error) => error.code === "HS_FULL" && 1000 }),
  /** A worker may be started without it. */
  optional: protocol(),
};
