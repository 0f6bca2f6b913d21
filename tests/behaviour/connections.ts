import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { until } from "../harness/until.ts";
import { gate, range } from "./suite.ts";

export function connections(driver) {
  describe("a connection's life", () => {
    test("callbacks see the peer's address", async () => {
      const client = await driver.client();
      assert.equal(await client.ask("peer"), `127.0.0.1 ${client.socket.localPort}`);
    });

    test("a client that half-closes gets every reply, and onClose sees the last state", async () => {
      const client = await driver.client({ allowHalfOpen: true });
      client.socket.end(`${"count\n".repeat(499)}count`);
      assert.deepEqual(
        await client.rest(),
        range(500).map((n) => String(n + 1)),
      );
      assert.partialDeepStrictEqual(await driver.closeOf(client), { reason: "client", count: 500 });
    });

    test("frames that came before a reset are still handled", async (t) => {
      const { path, open } = gate(t);
      const client = await driver.client();
      client.send("echo sent", `gate ${path}`, "count", "count");
      await client.next();
      client.socket.resetAndDestroy();
      open();
      assert.partialDeepStrictEqual(await driver.closeOf(client), { reason: "client", count: 2 });
    });

    test("conn.close() discards the connection's later frames, and counts them", async () => {
      const discarded = await driver.deployment.metric("halfsync_frames_discarded_total");
      const client = await driver.client();
      client.send(
        "count",
        "quit",
        range(100).map(() => "count"),
      );
      assert.deepEqual(await client.rest(), ["1", "bye"]);
      assert.partialDeepStrictEqual(await driver.closeOf(client), { reason: "server", count: 1 });
      await driver.reaches("halfsync_frames_discarded_total", discarded + 100);
    });

    test("when onOpen refuses, frames that have already arrived are not handled", async () => {
      const client = await driver.deployment.connect("refusing");
      client.send("count", "count");
      const [id, ...rest] = await client.rest();
      assert.deepEqual(rest, []);
      assert.partialDeepStrictEqual(await driver.closeOf({ id }), { reason: "server", count: 0 });
    });

    test("a close from elsewhere first handles what was received", async (t) => {
      const { path, open } = gate(t);
      const [client, other] = await driver.clients(2);
      client.send("echo sent", `gate ${path}`, "count");
      await client.next();
      await other.ask(`kick {"connection":"${client.id}"} + echo kicked`);
      open();
      assert.deepEqual(await client.rest(), ["passed", "1"]);
      assert.partialDeepStrictEqual(await driver.closeOf(client), { reason: "server", count: 1 });
    });

    test("a line that never ends is closed at the limit, after the earlier ones are answered", async () => {
      const client = await driver.client({ protocol: "small" });
      const { localPort } = client.socket;
      client.socket.write(`echo ${"a".repeat(27)}\r\n${"secret".repeat(10)}`);
      assert.deepEqual(await client.rest(), ["a".repeat(27)]);
      assert.equal((await driver.closeOf(client)).reason, "error");
      const line = driver.deployment.gateway.logs.find((entry) => entry.connection === client.id);
      assert.partialDeepStrictEqual(line, { protocol: "small", peer: `127.0.0.1:${localPort}` });
      assert.match(line.why, /maxFrameBytes \(32\)/);
    });

    test("a codec that throws or makes no progress closes only that connection", async () => {
      const [throws, stalls, bystander] = await driver.clients(3, "strict");
      throws.send("[1]", "!secret");
      stalls.send("[2]", "0");
      assert.deepEqual([await throws.rest(), await stalls.rest()], [["[1]"], ["[2]"]]);
      assert.equal(await bystander.ask("[3]"), "[3]");
    });

    test("a frame that cannot be decoded is not retried, and its bytes stay out of the logs", async () => {
      const client = await driver.client({ protocol: "strict" });
      client.send("secret", "[1]");
      assert.deepEqual(await client.take(2), ["refused HS_BAD_FRAME", "[1]"]);
      const { stack } = await until("the log", () =>
        driver.deployment.logs.find(({ code }) => code === "HS_BAD_FRAME"),
      );
      assert.match(stack, /at Object.decode .*app\.ts/);
      assert.doesNotMatch(JSON.stringify(driver.deployment.logs), /secret/);
    });

    test("past the limit a client is refused with the protocol's message, until there is room", async () => {
      await driver.reaches("halfsync_connections", 0, '"small"');
      const [first, second] = await driver.clients(2, "small");
      assert.deepEqual(await (await driver.deployment.connect("small")).rest(), ["full"]);
      for (const client of [first, second]) client.destroy();
      await driver.closeOf(first);
      assert.equal(await (await driver.client({ protocol: "small" })).ask("quit"), "bye");
    });

    test("a silent client is closed as idle, but not while its frames are being handled", async (t) => {
      const { path, open } = gate(t);
      const waiting = await driver.deployment.connect("shortIdle");
      waiting.send(`gate ${path}`);
      for (const _ of range(2))
        assert.equal((await driver.closeOf(await driver.client({ protocol: "shortIdle" }))).reason, "idle");
      open();
      assert.equal((await waiting.rest())[1], "passed");
    });

    test("with onIdle, a silent client stays connected, and onIdle runs repeatedly", async () => {
      const client = await driver.client({ protocol: "withOnIdle" });
      assert.deepEqual(await client.take(2), ["still there?", "still there?"]);
      client.destroy();
    });
  });
}
