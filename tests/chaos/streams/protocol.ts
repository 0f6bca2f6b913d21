// Feeds are actors that number what they send to a group. Each connection follows one, and has a task stream it tokens.
import { setTimeout as sleep } from "node:timers/promises";
import { defineProtocol, jsonLines } from "@halfsync/api";
import { now } from "../observer.ts";
import { HISTORY_SIZE } from "./follower.ts";

const NEWS_PER_TICK = 4;

export const streams = defineProtocol({
  listen: [{ port: 0 }],
  codec: jsonLines(),
  retry: () => 50,
  history: { size: HISTORY_SIZE },
  actor: {
    state: () => ({ newest: 0, tickMs: 0 }),
    onMessage(feed, tickMs) {
      feed.state.tickMs = tickMs;
      if (tickMs > 0) feed.setTimer("tick", 0);
      else feed.clearTimer("tick");
      return feed.state.newest;
    },
    onTimer(feed, name, frame) {
      for (let left = NEWS_PER_TICK; left > 0; left--) {
        const number = ++feed.state.newest;
        feed.to({ group: feed.name }).send(["news", number], { id: String(number) });
      }
      feed.setTimer(name, feed.state.tickMs);
      if (frame.attempt === 1 && now() % 53 === 0) throw new Error("The first attempt fails.");
    },
  },
  tasks: {
    async count(task, tokens) {
      while ((task.state.sent ?? 0) < tokens) {
        task.state.sent = (task.state.sent ?? 0) + 1;
        if (now() % 53 === 0) throw new Error("The attempt fails, with its state a token ahead.");
        await task.send(["token", task.state.sent, task.attempt]);
        await sleep(now() % 80, undefined, { signal: task.signal });
      }
    },
  },
  onFrame(conn, [verb, value, after]) {
    if (verb === "follow") conn.join(value, { after: after ? String(after) : undefined });
    if (verb === "start") conn.startTask("count", value);
    if (verb === "cancel") conn.cancelTask("count");
    conn.send(["did", verb]);
  },
  onGap: (conn) => conn.send(["gap"]),
  onTaskEnd: (conn, _name, outcome) => conn.send(["ended", outcome]),
});
