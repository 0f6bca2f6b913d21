import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { until } from "../harness/until.ts";
import { gate, range } from "./suite.ts";

export function failures(driver) {
  /** Checks how many events the action parks. */
  async function parks(count, action) {
    const before = await driver.deployment.metric("halfsync_events_parked_total");
    await action();
    await driver.reaches("halfsync_events_parked_total", before + count);
  }

  describe("callbacks that fail", () => {
    test("a frame is retried before the next starts, with the same id and state, and no failed attempt is seen", async () => {
      const client = await driver.client();
      client.send("count", "flaky 3", "count");
      assert.deepEqual(await client.take(3), ["1", "flaky 3 2", "3"]);
      const attempts = () =>
        driver
          .notes({ event: "attempt" })
          .filter((note) => note.id.startsWith(`${client.id}.`))
          .sort((a, b) => a.at - b.at);
      await until("three attempts are noted", () => attempts().length === 3);
      assert.deepEqual(
        attempts().map(({ id, attempt, count }) => [id, attempt, count]),
        [1, 2, 3].map((attempt) => [attempts()[0].id, attempt, 1]),
      );
    });

    test("in an outage frames wait in order, nobody is closed as idle, and others go on", async (t) => {
      const { path, open } = gate(t);
      const client = await driver.deployment.connect("shortIdle");
      client.send(`outage ${path}`, "count");
      const id = await client.next();
      await until("the idle timeout has passed twice", () =>
        driver.notes({ event: "attempt" }).some((note) => note.id.startsWith(`${id}.`) && note.attempt > 30),
      );
      assert.equal(await (await driver.client()).ask("count"), "1");
      open();
      assert.deepEqual(await client.take(2), ["stored", "1"]);
    });

    test('onError may "continue", which parks the frame, or "drop" it', () =>
      parks(1, async () => {
        const client = await driver.client();
        client.send("fail continue", "fail drop", "count");
        assert.deepEqual(await client.take(3), ["refused fail continue", "refused fail drop", "1"]);
      }));

    test("if onError does neither, the frame and those behind it are parked, and the connection is closed", () =>
      parks(101, async () => {
        const client = await driver.client();
        client.send(
          "count",
          "fail",
          range(100).map(() => "count"),
        );
        assert.deepEqual(await client.rest(), ["1", "refused fail"]);
        assert.partialDeepStrictEqual(await driver.closeOf(client), { reason: "error", count: 1 });
      }));

    test("an attempt that times out is aborted, can send no more, and its changes are lost", async () => {
      const client = await driver.client({ protocol: "shortTimeout" });
      assert.equal(await client.ask("hang"), "attempt 2 count 0");
      const lateSend = await driver.noted({ event: "lateSend" });
      assert.partialDeepStrictEqual(lateSend, { reason: "HS_TIMEOUT", code: "HS_CALLBACK_ENDED" });
    });

    test("a callback that blocks for longer than a lease is not run twice", async () => {
      const client = await driver.client();
      assert.match(await client.ask("block 3000"), /^blocked/);
      assert.equal(await client.ask("count"), "1");
      assert.equal(driver.notes({ event: "blocked" }).filter((note) => note.id.startsWith(`${client.id}.`)).length, 1);
    });

    test("an unhandled rejection is logged, and fails no frame", async () => {
      const client = await driver.client();
      client.send("stray", "count");
      assert.deepEqual(await client.take(2), ["strayed", "1"]);
      await until("it is logged", () => driver.deployment.logs.some((entry) => entry.error === "nobody awaits this"));
    });

    for (const [what, verb, code] of [
      ["blocks for ever", "spin", "HS_TIMEOUT"],
      ["exits", "exit", "HS_CRASH"],
      ["exits after an await", "exitLater", "HS_CRASH"],
    ]) {
      test(`a callback that ${what} fails only its own frame, and no worker is lost`, () =>
        parks(1, async () => {
          const workers = driver.deployment.workers.length;
          const [failing, ...others] = await driver.clients(5, "shortTimeout");
          for (const client of others) client.send("count", "count");
          failing.send("count", verb, "count");
          assert.deepEqual(await failing.take(3, 60_000), ["1", `refused ${code}`, "2"]);
          for (const client of others) assert.deepEqual(await client.take(2), ["1", "2"]);
          assert.equal(driver.deployment.workers.length, workers);
        }));
    }
  });
}
