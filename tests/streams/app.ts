import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineApp, defineProtocol, lines } from "halfsync";

const note = (fields) => console.log(JSON.stringify({ ...fields, at: Date.now(), pid: process.pid }));

async function waitForFile(path) {
  while (!existsSync(path)) await sleep(5);
}

const shared = {
  listen: [{ port: 0 }],
  codec: lines(),
  retry: (error) => (error.message === "final" ? false : 20),
  tasks: {
    /**
     * Sends numbered tokens. At `stopAt` it waits for the file `gate`. At `throwAt` its first attempt throws. That error is
     * retried, unless `failsForGoodUntil` names a file: then it is final, and is thrown only while that file is absent.
     */
    async count(task, { tokens, everyMs = 0, stopAt, gate, throwAt, failsForGoodUntil, size = 0, group }) {
      task.signal.addEventListener("abort", () => note({ event: "aborted", conn: task.connection }));
      for (let token = task.state.next ?? 0; token < tokens; token++) {
        if (token === stopAt) {
          note({ event: "stopped", conn: task.connection });
          await waitForFile(gate);
        }
        if (token === throwAt && task.attempt === 1 && !(failsForGoodUntil && existsSync(failsForGoodUntil)))
          throw new Error(failsForGoodUntil ? "final" : "again");
        if (everyMs > 0) await sleep(everyMs);
        task.state.next = token + 1;
        await (group ? task.to({ group }) : task).send(`${token}`.padEnd(size, " "), group && { id: `${token}` });
      }
    },
    async ignoreAbort(task) {
      task.signal.addEventListener("abort", () => note({ event: "aborted", conn: task.connection }));
      await task.send("begun");
      await new Promise(() => {});
    },
  },
  onOpen: (conn) => conn.send(conn.id),
  onFrame(conn, line) {
    const [verb, name, ...rest] = line.split(" ");
    const options = rest.length > 0 && rest[0].startsWith("{") ? JSON.parse(rest.join(" ")) : undefined;
    if (verb === "start") conn.startTask(name, options);
    if (verb === "cancel") conn.cancelTask(name);
    if (verb === "cancelFor") conn.to({ group: name }).cancelTask("count");
    if (verb === "join") conn.join(name, options);
    if (options?.announce) conn.to({ group: name }).send(options.announce, { id: options.announce });
    if (verb === "attach") conn.attach(name);
    if (verb === "dump") conn.join(name, { last: 1000 });
    if (verb === "cancel" || verb === "join" || verb === "dump" || verb === "ping") conn.send(`ok ${verb}`);
    if (verb === "dump") conn.close();
    if (verb === "say") conn.to({ group: name }).send(rest[0].padEnd(Number(rest[1] ?? 0), " "), { id: rest[0] });
    if (verb === "sayWithoutId") conn.to({ group: name }).send(rest[0]);
  },
  onTaskEnd(conn, name, outcome) {
    conn.send(`end ${name} ${outcome}`);
    note({ event: "taskEnd", conn: conn.id, name, outcome });
  },
  onClose: (conn, reason) => note({ event: "close", conn: conn.id, reason }),
};

export default defineApp({
  protocols: {
    main: defineProtocol({
      ...shared,
      actor: {},
      history: { size: 5000 },
      onGap(conn, group) {
        conn.send(`gap ${group}`);
        if (group.startsWith("rejoin")) conn.join(group, { last: 2 });
      },
    }),
    brief: defineProtocol({ ...shared, history: { size: 3 } }),
  },
});
