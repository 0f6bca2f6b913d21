import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../harness/until.ts";
import { gate, range } from "./suite.ts";

const MIB = 2 ** 20;

export function overload(driver) {
  describe("overload", () => {
    test("a flooding client is paused, starves no quiet one, and loses nothing", async (t) => {
      const { path, open } = gate(t);
      const [flooder, quiet] = await driver.clients(2);
      const padding = "x".repeat(200);
      flooder.send(
        `gate ${path}`,
        range(40_000).map((n) => `echo ${n} ${padding}`),
      );
      await driver.reaches("halfsync_paused_connections", 1);
      assert.ok((await driver.deployment.metric("halfsync_buffered_bytes", '"in"')) < MIB);
      assert.equal(await quiet.ask("count"), "1");
      open();
      assert.deepEqual(await flooder.take(40_001), ["passed", ...range(40_000).map((n) => `${n} ${padding}`)]);
    });

    test("a client that reads its own replies slowly is throttled, not closed", async () => {
      const client = await driver.client();
      client.socket.pause();
      client.send(
        range(200).map(() => `big ${MIB / 4}`),
        "quit",
      );
      const unsent = () => driver.deployment.metric("halfsync_buffered_bytes", '"out"');
      await until("the gateway holds replies", unsent);
      while (client.lines.length < 40) {
        client.socket.read();
        assert.ok((await unsent()) < 4 * MIB);
        await sleep(1);
      }
      client.socket.resume();
      assert.equal((await client.rest()).length, 201);
    });

    test("a member that stops reading is closed as slow; its messages fail, and the others notice nothing", async () => {
      const [sender, reader, stuck] = await driver.clients(3);
      for (const client of [reader, stuck]) await client.ask("join busy + echo in");
      stuck.socket.pause();
      for (const n of range(60)) {
        sender.send(`shout busy ${MIB / 2} ${n}`);
        assert.equal((await reader.next()).length, MIB / 2);
      }
      assert.equal((await driver.closeOf(stuck)).reason, "slow");
      const completions = (await sender.take(60)).map((line) => JSON.parse(line));
      assert.ok(completions.every(({ written }) => written.includes(reader.id)));
      assert.ok(completions.some(({ failed }) => failed.includes(stuck.id)));
    });
  });
}
