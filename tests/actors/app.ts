import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, defineApp, defineProtocol, lines } from "halfsync";

const note = (fields) => console.log(JSON.stringify(fields));
const nestedScript = (argument) => argument.replaceAll("_", " ").replaceAll("+", ";");

/**
 * Runs the commands, joined by `;`, in a frame, a post or a timer's name. Where a script is itself an argument, it has `_`
 * for a space and `+` for `;`.
 */
async function runScript(actor, script, frame, say) {
  for (const command of script.split(";")) {
    const [verb, first = "", second = ""] = command.trim().split(" ");
    if (verb === "add") actor.state.count += Number(first);
    if (verb === "log") actor.state.log.push(first);
    if (verb === "count") say(`count ${actor.state.count}`);
    if (verb === "show") say(`log ${actor.state.log.join(",")}`);
    if (verb === "who") say(`who ${actor.connections.join(",")}`);
    if (verb === "say") actor.to({ actor: actor.name }).send(first);
    if (verb === "ring") actor.to({ actor: first }).send(`${actor.name} rang`);
    if (verb === "post") actor.to({ actor: first }).post(nestedScript(second));
    if (verb === "timer") actor.setTimer(nestedScript(first), Number(second));
    if (verb === "deliver") actor.deliver(`mail ${first}`, { id: first, ttlMs: Number(second || Infinity) });
    if (verb === "ack") actor.ack(first);
    if (verb === "cancel") actor.cancel(first);
    if (verb === "delete") actor.delete();
    if (verb === "yield") await sleep(1);
    if (verb === "increment") {
      const before = actor.state.count;
      await sleep(Number(first));
      actor.state.count = before + 1;
    }
    if (verb === "await") {
      note({ event: "awaiting", actor: actor.name, pid: process.pid });
      while (!existsSync(first)) await sleep(5);
    }
    if (verb === "needs" && !existsSync(first)) throw new Error("not yet");
    if (verb === "reject" && !frame.replayed) throw new Error("final");
    if (verb === "exit") process.exit(1);
    if (verb === "wait-for-post") {
      const to = connect(app).to({ actor: first, protocol: "room" });
      say(await to.post("count", { wait: true }).catch((error) => error.code));
    }
  }
}

const room = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  modes: {
    shouting: { codec: lines(), onFrame: (conn, line) => conn.send(`${conn.actor?.name} ${line.toUpperCase()}`) },
  },
  retry: (error) => (error.message === "final" ? false : 30),
  actor: {
    state: () => ({ count: 0, log: [] }),
    mailbox: { window: 2 },
    async onMessage(actor, script, frame) {
      let said;
      await runScript(actor, script, frame, (line) => {
        said = line;
      });
      return said;
    },
    onTimer: (actor, script, frame) => runScript(actor, script, frame, () => {}),
    onSettled(actor, { id, outcome, timesSent }) {
      actor.state.log.push(`${id}:${outcome}:${timesSent}`);
      actor.to({ actor: actor.name }).send(`settled ${id} ${outcome}`);
    },
  },
  onOpen: (conn) => conn.send(conn.id),
  onAttach(conn) {
    conn.send(`attached ${conn.actor.state.count} ${conn.actor.state.log.join(",")}`.trim());
  },
  async onFrame(conn, line, frame) {
    const [verb, name, ...rest] = line.split(" ");
    if (verb === "attach" || verb === "login") conn.attach(name, { exclusive: verb === "login" });
    if (verb === "slow-login") {
      await runScript(undefined, `needs ${rest[0]}`, frame);
      conn.attach(name, { exclusive: true });
    }
    if (verb === "shout") {
      conn.attach(name);
      conn.switchMode("shouting");
    }
    if (verb === "tell") conn.to({ actor: name }).post(rest.join(" "));
    if (verb === "fill") conn.to({ actor: name }).deliver("x".repeat(2 ** 16), { id: frame.id, ttlMs: Infinity });
    if (verb === "ping") conn.send("pong");
    if (conn.actor) await runScript(conn.actor, line, frame, (said) => conn.send(said));
  },
  onClose(conn, reason) {
    conn.actor?.state.log.push(`close:${reason}`);
    note({ event: "close", conn: conn.id, reason, others: conn.actor?.connections });
  },
});

const app = defineApp({ protocols: { room } });
export default app;
