// Checked by the compiler alone: what tasks and history infer from an app as users write it.
import { defineApp, defineProtocol, lines, type Task } from "halfsync";

const tasksFirst = defineProtocol({
  listen: [{ port: 1 }],
  codec: lines(),
  history: { size: 10, ttlMs: Infinity },
  tasks: {
    async answer(task: Task<{ next: number }>, input: { prompt: string }) {
      task.state.next = (task.state.next ?? 0) + 1;
      await task.send(input.prompt, { id: "1" });
      return input.prompt;
    },
    async plain(task) {
      task.state.anything = 1;
      // @ts-expect-error The codec takes text.
      await task.send(1);
      await task
        .to({ group: "room" })
        .send("text")
        .then(() => task.to({ actor: "room" }).post({ done: true }));
      // @ts-expect-error So does the group.
      await task.to({ group: "room" }).send(1);
    },
  },
  onFrame(conn, line) {
    conn.startTask("answer", { prompt: line });
    conn.startTask("plain");
    conn.cancelTask("answer");
    conn.join("room", { after: undefined });
    // @ts-expect-error The input has another type.
    conn.startTask("answer", line);
    // @ts-expect-error There is no such task.
    conn.cancelTask("other");
  },
  onTaskEnd(conn, name, outcome, _frame, result) {
    conn.send(result ?? `${name} ${outcome}`);
    // @ts-expect-error A task that was cancelled has no result.
    conn.send(result);
  },
  onGap: (conn, group) => conn.send(group),
});

const tasksLast = defineProtocol({
  listen: [{ port: 2 }],
  codec: lines(),
  onFrame: (conn, line) => conn.startTask("count", Number(line)),
  tasks: {
    async count(task, tokens: number) {
      await task.send(tokens.toFixed());
    },
  },
});

export default defineApp({ protocols: { tasksFirst, tasksLast } });
