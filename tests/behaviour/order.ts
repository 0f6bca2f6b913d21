import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { until } from "../harness/until.ts";
import { gate, range } from "./suite.ts";

export function order(driver) {
  describe("order and state", () => {
    test("100 pipelining clients get every reply once and in order, while 300 others wait", async (t) => {
      const { path, open } = gate(t);
      const waiters = await driver.clients(300);
      for (const waiter of waiters) waiter.send(`gate ${path}`, "count");
      await until("all 300 wait", () => driver.notes({ event: "waiting" }).length >= 300);

      const pids = new Set();
      await Promise.all(
        (await driver.clients(100)).map(async (client) => {
          client.send(range(60).map((n) => `jitter ${n}`));
          for (const [n, reply] of (await client.take(60)).entries()) {
            assert.match(reply, new RegExp(`^${n} ${n + 1} `));
            pids.add(reply.split(" ")[2]);
          }
          client.send("quit");
          assert.deepEqual(await client.rest(), ["bye"]);
        }),
      );
      assert.equal(pids.size, driver.deployment.workers.length);

      assert.deepEqual(
        waiters.flatMap((waiter) => waiter.lines),
        [],
      );
      open();
      for (const waiter of waiters) assert.deepEqual(await waiter.take(2), ["passed", "1"]);
      for (const waiter of waiters) waiter.destroy();
    });

    test("frames before one that waits are answered meanwhile", async (t) => {
      const { path, open } = gate(t);
      const client = await driver.client();
      client.send("count", "count", `gate ${path}`, "count");
      assert.deepEqual(await client.take(2), ["1", "2"]);
      open();
      assert.deepEqual(await client.take(2), ["passed", "3"]);
    });

    test("state keeps Map, Set, Date, bytes, BigInt and cycles", async () => {
      const client = await driver.client();
      assert.equal(await client.ask("keep"), "kept");
      assert.equal(await client.ask("recall"), "true 5 hi 7 true");
    });

    test("state that cannot be stored fails its frame", async () => {
      const client = await driver.client();
      client.send("count", "keepInstance", "count");
      assert.deepEqual(await client.take(3), ["1", "refused HS_BAD_STATE", "2"]);
    });

    test("each frame has its own id, and the time at which it was read", async (t) => {
      const { path, open } = gate(t);
      const client = await driver.client();
      const received = await driver.deployment.metric("halfsync_frames_received_total");
      const before = Date.now();
      client.send(`gate ${path}`, "id", "id", "when");
      await driver.reaches("halfsync_frames_received_total", received + 4);
      const after = Date.now();
      open();
      const [, first, second, when] = await client.take(4);
      assert.notEqual(first, second);
      assert.ok(before <= Number(when) && Number(when) <= after);
    });

    test("a switch of mode holds under pipelining, and wherever the bytes are split", async () => {
      const one = Buffer.from("binary\r\n\x03\n\r\ncount\n", "latin1");
      const client = await driver.client();
      client.socket.write(Buffer.concat(range(50).map(() => one)));
      for (const byte of one) await new Promise((done) => client.socket.write(Buffer.of(byte), done));
      assert.deepEqual(
        await client.take(102),
        range(51).flatMap((n) => ["binary 0a0d0a", String(n + 1)]),
      );
    });

    test("bytes that are too long for the old codec do not count against the new one", async () => {
      const client = await driver.client({ protocol: "small" });
      const frame = `binary\n\x1f${"a".repeat(31)}`;
      client.socket.write(`${frame}echo fine\nquit\n`);
      assert.deepEqual(await client.rest(), [`binary ${"61".repeat(31)}`, "fine", "bye"]);
    });

    test("a timer comes in order, with the state, and a cleared one never comes", async (t) => {
      const { path, open } = gate(t);
      const client = await driver.client();
      client.send("timer early 0 + timer cleared 0 + count", `clear cleared + gate ${path}`);
      assert.equal(await client.next(), "1");
      open();
      assert.deepEqual(await client.take(2), ["passed", "timer early 1"]);
      assert.equal(await client.ask("timer again 60000 + timer again 1"), "timer again 1");
    });

    test("onFrames gets all waiting frames, and a failed call is split in halves to find the bad frame", async (t) => {
      const { path, open } = gate(t);
      const client = await driver.client({ protocol: "bulk" });
      const received = await driver.deployment.metric("halfsync_frames_received_total");
      client.send(`gate ${path}`);
      await driver.reaches("halfsync_frames_received_total", received + 1);
      client.send(range(1000).map(String));
      await driver.reaches("halfsync_frames_received_total", received + 1001);
      open();
      assert.deepEqual(await client.take(2), [`gate ${path}`, range(1000).join(",")]);

      client.socket.end("a\nb\nc\nbad\nd\ne\nf\n");
      assert.equal((await client.rest()).join(","), "a,b,c,refused bad,d,e,f");
    });
  });
}
