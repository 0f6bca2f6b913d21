// Tasks that send as fast as their credit lets them, to clients that stop reading for seconds at a time.
import { defineProtocol, jsonLines } from "@halfsync/api";
import { greet } from "./client.ts";
import { Workload } from "./workload.ts";

const READERS = 3;
const PIECE_BYTES = 2 ** 14;

export const downloads = defineProtocol({
  listen: [{ port: 0 }],
  codec: jsonLines(),
  retry: () => 200,
  tasks: {
    async download(task, pieces) {
      while ((task.state.sent ?? 0) < pieces) {
        task.state.sent = (task.state.sent ?? 0) + 1;
        await task.send(["piece", task.state.sent, "x".repeat(PIECE_BYTES)]);
      }
    },
  },
  onOpen: greet,
  onFrame: (conn, [, pieces]) => conn.startTask("download", pieces),
  onTaskEnd: (conn, _name, outcome) => conn.send(["ended", outcome]),
  onClose() {},
});

export class SlowReaders extends Workload {
  constructor(...args) {
    super("downloads", ...args);
    for (let index = 0; index < READERS; index++) void this.repeat(index, 8000, (random) => this.#download(random));
  }

  async #download(random) {
    const pieces = random.between(10, 40);
    const client = await this.connect(random, {
      piece: (number, { id, hasLeft }) => {
        const due = client.got("piece").length;
        if (number !== due && !hasLeft) this.checker.breach("task", `${id} got piece ${number} in place of ${due}`);
      },
    });
    client.send("start", pieces);
    const first = random.between(1, 5);
    // A task that Redis has lost ends early. In any other seed, that is a breach below.
    await this.expect(
      "progress",
      () => `${client.id ?? "a new connection"} has had ${client.got("piece").length} of its first ${first} pieces`,
      () => client.hasEnded || client.got("ended").length > 0 || client.got("piece").length >= first,
    );
    await client.pause(random.between(500, 8000));
    await this.expect(
      "progress",
      () => `the task of ${client.id} is stuck at ${client.got("piece").length} of ${pieces} pieces`,
      () => client.hasEnded || client.got("ended").length > 0,
    );
    const [outcome, received] = [client.got("ended")[0], client.got("piece").length];
    if (!client.isExcused && !client.hasEnded && (outcome !== "done" || received !== pieces)) {
      this.checker.breach("task", `the task of ${client.id} ended as ${outcome} after ${received} of ${pieces} pieces`);
    }
    client.leave();
  }
}
