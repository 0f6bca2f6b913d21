import assert from "node:assert/strict";
import { test } from "node:test";
import { gate } from "../behaviour/suite.ts";
import { until } from "../harness/until.ts";
import { join, newGroup, numbers, start } from "./driver.ts";

export function tasks(driver) {
  test("a task's messages arrive while it runs, and later frames are answered meanwhile", async (t) => {
    const { path, open } = gate(t);
    const client = await driver.client();
    client.send(start({ tokens: 6, stopAt: 3, gate: path }));
    assert.deepEqual([...(await client.take(3)), await client.ask("ping")], ["0", "1", "2", "ok ping"]);
    open();
    assert.deepEqual(await client.take(4), ["3", "4", "5", "end count done"]);
  });

  test("after a throw a task goes on from its state, also for an attached connection", async () => {
    const client = await driver.client();
    client.send(`attach ${newGroup()}`, start({ tokens: 6, throwAt: 3 }));
    assert.deepEqual(await client.take(7), [...numbers(0, 6), "end count done"]);
  });

  test("a task streams to a group on every gateway and into its history, each token once across a throw", async () => {
    const group = newGroup();
    const [owner, ...readers] = await Promise.all([0, 0, 1].map((gateway) => driver.client({ gateway })));
    for (const reader of readers) await reader.ask(join(group, {}));
    // Far more than the first credit, which only the owner's gateway can raise.
    const [tokens, size] = [200, 500];
    const expected = numbers(0, tokens).map((token) => token.padEnd(size, " "));
    owner.send(start({ tokens, size, group, throwAt: 100 }));
    for (const reader of readers) assert.deepEqual(await reader.take(tokens), expected);
    assert.equal(await owner.next(), "end count done");
    owner.send(join(group, { after: "197" }));
    assert.deepEqual(await owner.take(3), [...expected.slice(-2), "ok join"]);
  });

  test("a connection on another gateway can cancel a task", async () => {
    const [group, owner, other] = [
      newGroup(),
      await driver.client({ gateway: 0 }),
      await driver.client({ gateway: 1 }),
    ];
    await owner.ask(join(group, {}));
    assert.equal(await owner.ask(start({ tokens: 1e9, everyMs: 5 })), "0");
    other.send(`cancelFor ${group}`);
    while ((await owner.next()) !== "end count cancelled");
    await driver.noted({ conn: owner.id, event: "aborted" });
    assert.equal(await owner.ask("ping"), "ok ping");
  });

  test("a cancel aborts the task, and none of its output follows the cancel's own reply", async () => {
    const client = await driver.client();
    client.send(start({ tokens: 1e9 }));
    await client.take(20);
    client.send("cancel count");
    while ((await client.next()) !== "ok cancel");
    await driver.noted({ conn: client.id, event: "aborted" });
    assert.deepEqual([await client.next(), await client.ask("ping")], ["end count cancelled", "ok ping"]);
  });

  test("starting a task again cancels its earlier run, and neither that nor the close waits for a task that ignores its signal", async () => {
    const client = await driver.client();
    assert.equal(await client.ask("start ignoreAbort"), "begun");
    client.send("start ignoreAbort");
    assert.deepEqual(await client.take(2), ["end ignoreAbort cancelled", "begun"]);
    client.send(start({ tokens: 1e9, everyMs: 5 }));
    await client.next();
    client.destroy();
    await driver.noted({ conn: client.id, event: "close" });
    await until("every abort", () => driver.notes({ conn: client.id, event: "aborted" }).length === 3);
    const ends = () => driver.notes({ conn: client.id, event: "taskEnd" });
    await until("every end", () => ends().length === 3);
    assert.ok(ends().every(({ outcome }) => outcome === "cancelled"));
  });

  test("a task waits while its client does not read, and that client can still cancel it", async () => {
    const [client, other] = [await driver.client(), await driver.client()];
    client.socket.pause();
    client.send(start({ tokens: 1e6, size: 2 ** 16 }));
    const buffered = () => driver.deployment.metric("halfsync_buffered_bytes", '"out"');
    await until("the socket to be full", async () => (await buffered()) > 0);
    other.send(start({ tokens: 100, size: 2 ** 16 }));
    await other.take(101);
    assert.ok((await buffered()) < 2 ** 22);
    client.send("cancel count");
    await driver.noted({ conn: client.id, event: "aborted" });
    client.destroy();
  });
}
