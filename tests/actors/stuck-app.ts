import { existsSync } from "node:fs";
import { defineApp, defineProtocol, lines } from "../../packages/api/src/index.ts";

/** The release `bad` fails every callback that asks for it, `plain` has no actors, and `renamed` has another name. */
const { RELEASE } = process.env;
const note = (fields) => console.log(JSON.stringify({ pid: process.pid, ...fields }));

function obey(line, frame) {
  const [verb, word] = line.split(" ");
  if (verb === "try") note({ tried: word, attempt: frame.attempt });
  if (verb === "try" && (RELEASE === "bad" || !existsSync(word.split("#")[0]))) throw new Error("cannot");
  if (verb === "fail") throw new Error(`failed ${word}`);
  if (verb === "hang") return new Promise(() => {});
}

const actor = {
  state: () => ({ posts: 0, onClose: "" }),
  ttlMs: Number(process.env.TTL_MS ?? Infinity),
  onMessage(actor, post, frame) {
    actor.state.posts++;
    if (typeof post === "string")
      return post.startsWith("timer ") ? actor.setTimer(post.slice(6), 0) : obey(post, frame);
    const { hops, width, isOwn } = post;
    for (let child = 0; child < width && hops > 0; child++)
      actor.to({ actor: isOwn ? actor.name : `${actor.name}/${child}` }).post({ ...post, hops: hops - 1 });
  },
  onTimer: (_actor, name, frame) => obey(name, frame),
  onSettled: (actor, { id }) => void (id === "again" && actor.deliver("again", { id, ttlMs: Infinity })),
};

const device = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  timeoutMs: 3_600_000,
  retry: (error) => (error.message === "cannot" ? 20 : 3_600_000),
  ...(RELEASE !== "plain" && { actor }),
  tasks: { failing: () => Promise.reject(new Error("failed task")) },
  onOpen: (conn) => conn.send(conn.id),
  async onFrame(conn, line, frame) {
    const [verb, word] = line.split(" ");
    if (verb === "login" && RELEASE !== "plain") conn.attach(word, { exclusive: true });
    if (verb === "post") conn.to({ actor: word }).post("quiet");
    if (verb === "task") conn.startTask("failing");
    if (verb === "on-close") conn.actor.state.onClose = word;
    await obey(line, frame);
    conn.send(`ok ${conn.actor?.name ?? "-"}`);
  },
  onTaskEnd: (conn, _name, outcome) => conn.send(`task ${outcome}`),
  async onClose(conn, reason, frame) {
    await obey(conn.actor?.state.onClose ?? "", frame);
    note({ closed: conn.id, reason });
  },
});

export default defineApp({ protocols: { [RELEASE === "renamed" ? "gadget" : "device"]: device } });
