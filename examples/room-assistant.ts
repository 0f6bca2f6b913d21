// A room whose members share one streamed answer. Anybody can stop it, and it survives a reload of the page that asked.
// A task ends with its connection, so the room's actor owns the text, and a task of any member adds to it.
import { setTimeout as sleep } from "node:timers/promises";
import { type Actor, defineApp, defineProtocol, jsonLines, type Task } from "halfsync";
import { z } from "zod";

const Request = z.discriminatedUnion("type", [
  z.object({ type: z.literal("ask"), prompt: z.string().max(10_000) }),
  z.object({ type: z.literal(["stop", "resume"]) }),
]);
/** A page answers `paused` with `resume`. Tokens have no id, so that they do not push chat lines out of a history. */
type Event = { type: "token" | "end"; text: string } | { type: "paused" };

interface Answer {
  prompt: string;
  text: string;
  /** The connection whose task is writing it. */
  writer?: string;
}
/** `turn` rises with each task, so that the last posts of an earlier one are ignored. */
type RoomState = { answer?: Answer; turn: number };
type Room = Actor<Event, RoomState>;
type Input = Answer & { room: string; turn: number };

/** Put your model here. This one repeats the prompt, word by word, and goes on after what it has already said. */
async function* generate(prompt: string, said: string, signal: AbortSignal) {
  for (const word of prompt.slice(said.length).match(/\S+\s*/g) ?? []) yield await sleep(50, word, { signal });
}

function resume(conn: { id: string; startTask(name: "answer", input: Input): void }, { name, state }: Room): void {
  if (!state.answer || state.answer.writer) return;
  state.answer.writer = conn.id;
  conn.startTask("answer", { ...state.answer, room: name, turn: ++state.turn });
}

/** Store the finished answer here. */
function end(room: Room): void {
  const { answer } = room.state;
  if (!answer) return;
  room.state = { turn: room.state.turn + 1 };
  room.to({ actor: room.name }).cancelTask("answer");
  room.to({ actor: room.name }).send({ type: "end", text: answer.text });
}

const rooms = defineProtocol({
  listen: [{ port: Number(process.env.PORT ?? 8088), transport: "websocket" }],
  codec: jsonLines().map({ decode: (json) => Request.parse(json), encode: (event: Event) => event }),
  state: () => ({ room: "" }),
  actor: {
    state: (): RoomState => ({ turn: 0 }),
    ttlMs: 86_400_000,
    onMessage(room, { turn, token }: { turn: number; token?: string }) {
      if (turn !== room.state.turn || !room.state.answer) return;
      if (token === undefined) return end(room);
      room.state.answer.text += token;
      room.to({ actor: room.name }).send({ type: "token", text: token });
    },
  },
  tasks: {
    async answer(task: Task<{ said: string }, Event>, { room, turn, prompt, text }: Input) {
      task.state.said ??= text;
      for await (const token of generate(prompt, task.state.said, task.signal)) {
        task.state.said += token;
        await task.to({ actor: room }).post({ turn, token });
      }
      await task.to({ actor: room }).post({ turn });
    },
  },
  // The path names the room. A real app checks a login here too.
  onUpgrade(conn, { url }) {
    if (!/^\/[\w-]{1,40}$/.test(url)) return { status: 404 };
    conn.state.room = url.slice(1);
  },
  onOpen: (conn) => conn.attach(conn.state.room),
  onAttach(conn) {
    const { answer } = conn.actor.state;
    if (answer?.text) conn.send({ type: "token", text: answer.text });
    resume(conn, conn.actor);
  },
  onFrame(conn, request) {
    if (!conn.actor) return;
    if (request.type === "stop") return end(conn.actor);
    if (request.type === "ask") conn.actor.state.answer ??= { prompt: request.prompt.trim(), text: "" };
    resume(conn, conn.actor);
  },
  onTaskEnd({ id, actor: room }, _name, outcome) {
    if (outcome === "failed" && room?.state.answer?.writer === id) end(room);
  },
  onClose({ id, actor: room }) {
    if (room?.state.answer?.writer !== id) return;
    delete room.state.answer.writer;
    room.to({ actor: room.name }).send({ type: "paused" });
  },
  onError: (_conn, _error, _frame, request) => (request === undefined ? "drop" : undefined),
});

export default defineApp({ protocols: { rooms } });
