import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../harness/until.ts";
import { join, newGroup, numbers } from "./driver.ts";

export function history(driver) {
  async function groupWith(ids, protocol?, size = "") {
    const [group, sender] = [newGroup(), await driver.client({ protocol })];
    sender.send(
      ids.map((id) => `say ${group} ${id} ${size}`.trim()),
      "ping",
    );
    await sender.next();
    return { group, sender };
  }

  test("a join gets what came after its id, or the last few, before its own reply and the live messages", async () => {
    const { group, sender } = await groupWith(["a", "b", "c", "b", "d"]);
    const cases = [
      [{ after: "b" }, ["c", "b", "d"]],
      [{ after: "d" }, []],
      [{ last: 2 }, ["b", "d"]],
      [{ last: 99 }, ["a", "b", "c", "b", "d"]],
      [{}, []],
    ];
    const readers = await Promise.all(cases.map((_, index) => driver.client({ gateway: index })));
    for (const [index, [options, missed]] of cases.entries()) {
      readers[index].send(join(group, options));
      assert.deepEqual(await readers[index].take(missed.length + 1), [...missed, "ok join"]);
    }
    sender.send(`sayWithoutId ${group} live`);
    for (const reader of readers) assert.equal(await reader.next(), "live");
  });

  test("clients that resume while others send miss nothing, and get nothing twice", async () => {
    const { group, sender } = await groupWith(["0"]);
    const readers = await Promise.all(numbers(0, 12).map((index) => driver.client({ gateway: Number(index) })));
    for (const [index, reader] of readers.entries()) {
      sender.send(numbers(1 + 50 * index, 51 + 50 * index).map((id) => `say ${group} ${id}`));
      reader.send(join(group, { after: "0" }));
      await sender.ask("ping");
    }
    for (const reader of readers) {
      const lines = [];
      while (!lines.includes("600") || !lines.includes("ok join")) lines.push(await reader.next());
      reader.send("ping");
      while (lines.at(-1) !== "ok ping") lines.push(await reader.next());
      assert.deepEqual(lines.filter(Number), numbers(1, 601));
    }
  });

  test("an id that is not kept is a gap: what onGap sends comes before the live messages, and it may join again", async () => {
    const [group, sender, reader] = [
      `rejoin-${newGroup()}`,
      await driver.client(),
      await driver.client({ gateway: 1 }),
    ];
    sender.send(
      ["a", "b", "c"].map((id) => `say ${group} ${id}`),
      "ping",
    );
    await sender.next();
    reader.send(join(group, { after: "unknown" }), `say ${group} d`);
    assert.deepEqual(await reader.take(4), ["ok join", `gap ${group}`, "c", "d"]);
    assert.equal(await reader.ask(`say ${group} e`), "e");
  });

  test("with no onGap, the connection is closed before any message could hide the gap", async () => {
    const { group } = await groupWith(["a", "b", "c", "d"], "brief");
    const reader = await driver.client({ gateway: 1, protocol: "brief" });
    reader.send(join(group, { after: "a" }), `say ${group} e`);
    assert.deepEqual(await reader.rest(), ["ok join"]);
  });

  test("what a join gets is fixed when it joins, though its own callback then pushes the oldest message out", async () => {
    for (const options of [{ last: 9 }, { after: "b" }]) {
      const { group } = await groupWith(["a", "b", "c", "d"], "brief");
      const reader = await driver.client({ gateway: 1, protocol: "brief" });
      reader.send(join(group, { ...options, announce: "e" }));
      const expected = [...(options.last ? ["b"] : []), "c", "d", "e", "ok join"];
      assert.deepEqual(await reader.take(expected.length), expected);
    }
  });

  test("a long replay waits for its reader, and a close waits for the replay", async () => {
    const { group } = await groupWith(numbers(0, 200), "main", 2 ** 16);
    const reader = await driver.client({ gateway: 1 });
    reader.socket.pause();
    reader.send(`dump ${group}`);
    const buffered = () => driver.deployment.metric("halfsync_buffered_bytes", '"out"');
    await until("the socket to be full", async () => (await buffered()) > 0);
    assert.ok((await buffered()) < 2 ** 20);
    reader.socket.resume();
    assert.deepEqual(
      (await reader.rest()).map((line) => line.trim()),
      [...numbers(0, 200), "ok dump"],
    );
  });
}
