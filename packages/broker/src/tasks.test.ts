import assert from "node:assert/strict";
import { test } from "node:test";
import { crashField, taskId, taskQueue } from "@halfsync/wire";
import { commitOf, forEachBroker, openBroker } from "../../../tests/harness/broker-rig.ts";
import { until } from "../../../tests/harness/until.ts";

const QUEUE = taskQueue("p");

/** A broker in which a connection's callback is running, and may start and stop tasks. */
async function open(t, kind) {
  const rig = openBroker(t, kind);
  const { port, entries, enqueue } = await rig.gateway();
  await enqueue(1, "batch");
  const callback = await rig.take();
  const idOf = (number) => taskId(`${port.id}-1`, number);
  const change = (number, payload) => callback.commit(commitOf(port, "", { tasks: [["p", idOf(number), payload]] }));
  return {
    callback,
    start: (number) => change(number, Buffer.from(`task ${number}`)),
    stop: (number) => change(number),
    signal: (number, credit) => port.signalTasks([{ protocol: "p", id: idOf(number), credit }]),
    /** Takes a task, and notes all that it is told. */
    async take() {
      const heard = [];
      const note = (news) => heard.push(news);
      return Object.assign(await rig.take(QUEUE), { heard, onCredit: note, onLost: note });
    },
    send: (task, text, fields) => task.commit(commitOf(port, text, { batch: 0, ...fields })),
    /** What tasks have sent to the gateway. */
    output: () => entries.filter(Boolean),
    /** How many tasks wait or run. */
    async count() {
      const { waiting, active } = await rig.jobsIn(QUEUE);
      return waiting + active;
    },
  };
}

forEachBroker((kind) => {
  test("a task commits as it goes, and its successor goes on from its checkpoint", async (t) => {
    const { start, take, send, output, count } = await open(t, kind);
    await start(1);
    const task = await take();
    assert.deepEqual([String(task.data.payload), task.data.credit ?? 0], ["task 1", 0]);
    await send(task, "a", { progress: [["run-0", Buffer.from("after a")]] });
    await task.handBack();

    const successor = await take();
    assert.deepEqual([String(successor.data.payload), String(successor.data.progress)], ["task 1", "run-0,after a"]);
    assert.equal(await send(task, "from the old holder"), false);
    await send(successor, "b", { isLast: true });
    await until("the output", () => output().length === 2);
    assert.deepEqual([output(), await count()], [["a", "b"], 0]);
  });

  test("a task's usage follows the broker's for as long as it runs", async (t) => {
    const { start, take, send } = await open(t, kind);
    await start(1);
    const task = await take();
    const homes = [{ gateway: task.gateway, entries: [], records: [], stateBytes: 100 }];
    await send(task, "", { homes, growth: [{ share: "state", bytes: 100 }] });
    await until("the usage", () => task.usage.held.state.p === 100);
  });

  test("each death of a task's thread counts as a stall, and a plain hand-back does not", async (t) => {
    const { start, take } = await open(t, kind);
    await start(1);
    for (const fields of [[crashField(undefined)], [], [crashField(undefined)]]) await (await take()).handBack(fields);
    assert.equal((await take()).data.stalls, 2);
  });

  test("a commit that is fenced starts no task", async (t) => {
    const { callback, start, count } = await open(t, kind);
    await callback.handBack();
    assert.deepEqual([await start(1), await count()], [false, 0]);
  });

  test("credit reaches the one task that it is for, and is kept for whoever takes that next", async (t) => {
    const { start, take, signal } = await open(t, kind);
    await start(1);
    await signal(1, 100);
    const first = await take();
    await start(2);
    const second = await take();
    assert.equal(first.data.credit, 100);
    await signal(1, 200);
    await signal(2, 300);
    await until("the credit", () => second.heard.length > 0);
    assert.deepEqual([first.heard, second.heard], [[200], [300]]);
    await first.handBack();
    assert.equal((await take()).data.credit, 200);
  });

  for (const [by, how] of Object.entries({ "its gateway": "signal", "a callback": "stop" })) {
    test(`a running task that ${by} stops is told so, and can commit nothing more`, async (t) => {
      const { start, take, send, output, count, [how]: stop } = await open(t, kind);
      await start(1);
      await start(2);
      const [stopped, other] = [await take(), await take()];
      await stop(1);
      await until("the stop", () => stopped.heard.length > 0);
      assert.equal(await send(stopped, "too late"), false);
      await send(other, "unharmed");
      await until("the output", () => output().length > 0);
      assert.deepEqual([stopped.heard[0], other.heard, output(), await count()], ["stopped", [], ["unharmed"], 1]);
    });

    test(`a waiting task that ${by} stops is never run`, async (t) => {
      const { start, take, count, [how]: stop } = await open(t, kind);
      await start(1);
      await stop(1);
      await start(2);
      assert.deepEqual([String((await take()).data.payload), await count()], ["task 2", 1]);
    });
  }

  test("a task that waits for a retry can be stopped too", async (t) => {
    const { start, take, send, signal } = await open(t, kind);
    for (const number of [1, 2]) await start(number);
    const [first, second] = [await take(), await take()];
    await send(first, "", { isLast: true, deferral: { delayMs: 200 } });
    await signal(1);
    await send(second, "", { isLast: true, deferral: { delayMs: 300 } });
    assert.equal(String((await take()).data.payload), "task 2");
  });

  test("a signal for a task that has ended does nothing", async (t) => {
    const { start, take, send, signal, count } = await open(t, kind);
    await start(1);
    const task = await take();
    await send(task, "", { isLast: true });
    await signal(1, 100);
    await signal(1);
    assert.deepEqual([task.heard, await count()], [[], 0]);
  });
});
