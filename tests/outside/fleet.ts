import { existsSync } from "node:fs";
import { defineApp, defineProtocol, lines } from "../../packages/api/src/index.ts";

/** The release `first` has no actors, and `third` has them in a second protocol too. */
const { RELEASE = "second" } = process.env;

/** What a frame or a post can ask of an actor. */
function runCommand(actor, line, frame) {
  const [verb, word] = line.split(" ");
  if (verb === "note") actor.state.notes.push(word);
  if (verb === "timer") actor.setTimer(word, 3_600_000);
  if (verb === "ack") actor.ack(word);
  if (verb === "needs" && !existsSync(word)) throw new Error("not yet");
  if (verb === "reject" && !frame.replayed) throw new Error("final");
  if (verb === "reject") actor.state.notes.push(`replayed ${word}`);
  if (verb === "rejectLater") actor.setTimer(`reject ${word}`, 0);
  return actor.state.notes;
}

const actor = {
  state: () => ({ notes: [] }),
  onMessage: (actor, message, frame) => (typeof message === "string" ? runCommand(actor, message, frame) : message),
  onTimer: runCommand,
  onSettled(actor, { id, outcome }) {
    actor.state.notes.push(`${id} ${outcome}`);
  },
};

const truck = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  retry: (error) => error.message !== "final" && 100,
  onError: () => "continue",
  ...(RELEASE !== "first" && { actor, onAttach: (conn) => conn.send(conn.id) }),
  onFrame(conn, line, frame) {
    if (!conn.actor) return conn.attach(line, { exclusive: true });
    if (line.startsWith("answer ")) return conn.answer(line.slice(7), conn.actor.name);
    runCommand(conn.actor, line, frame);
  },
  onClose: (conn, reason) => void conn.actor?.state.notes.push(`closed ${reason}`),
});

const depot = defineProtocol({ listen: [{ port: 0 }], codec: lines(), actor, onFrame() {} });

export default defineApp({ protocols: { truck, ...(RELEASE === "third" && { depot }) } });
