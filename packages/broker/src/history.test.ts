import assert from "node:assert/strict";
import { test } from "node:test";
import { HISTORY_SURPLUS, NO_BYTES } from "@halfsync/wire";
import { forEachBroker, openBroker } from "../../../tests/harness/broker-rig.ts";
import { until } from "../../../tests/harness/until.ts";
import { DEFAULT_CAPACITY, SHARES } from "./shares.ts";

const RULE = { size: 5, ttlMs: 1e9, sharers: 1 };
/** How many protocols must divide the history's share for each to get this many bytes. */
const sharersFor = (bytes) => (DEFAULT_CAPACITY * SHARES.history) / bytes;

async function open(t, kind) {
  const rig = openBroker(t, kind);
  const answers = new Map();
  const onLocated = (located) => located.map(([request, ...range]) => answers.set(request, range));
  const { port: gateway } = await rig.gateway({ onLocated });
  const client = rig.client();
  let request = 0;
  return {
    append(group, ids, rule = {}, size = 0) {
      const messages = ids.map((id) => [id, Buffer.from(id.padEnd(size))]);
      const appends = [{ protocol: "p", group, ...RULE, ...rule, messages }];
      return client.post({ audience: [], entry: NO_BYTES, receipts: [], appends });
    },
    /** The ids that a join would be replayed, or "gap". */
    async missed(group, after) {
      await gateway.history.locate([{ request: ++request, protocol: "p", group, after }]);
      const [first, last] = await until("the answer", () => answers.get(request));
      if (first < 0) return "gap";
      const { messages } = await gateway.history.read("p", group, first);
      assert.equal(messages.length, last - first + 1);
      assert.ok(messages.every(([id, blob]) => id === String(blob).trim()));
      return messages.map(([id]) => id).join("");
    },
  };
}

forEachBroker((kind) => {
  test("a repeated id resumes from its first use, and a group with no history has no id", async (t) => {
    const { append, missed } = await open(t, kind);
    await append("g", [..."abc"]);
    await append("g", [..."bd"]);
    const answers = [];
    for (const after of [undefined, "b", "d", "x"]) answers.push(await missed("g", after));
    assert.deepEqual(answers, ["abcbd", "cbd", "", "gap"]);
    assert.deepEqual([await missed("other"), await missed("other", "a")], ["", "gap"]);
  });

  test("a history drops its oldest messages once it passes its size by HISTORY_SURPLUS", async (t) => {
    const { append, missed } = await open(t, kind);
    await append("g", [..."ab"]);
    await append("g", Array(RULE.size + HISTORY_SURPLUS.messages - 2).fill("c"));
    await append("g", [..."de"]);
    assert.deepEqual([await missed("g", "b"), await missed("g", "d")], ["gap", "e"]);
  });

  test("expiry spares the newest id, from which later messages can still be resumed", async (t) => {
    const { append, missed } = await open(t, kind);
    await append("g", [..."ab"], { ttlMs: 1 });
    await until("the expiry", async () => (await missed("g")) === "");
    assert.deepEqual([await missed("g", "a"), await missed("g", "b")], ["gap", ""]);
    await append("g", [..."cd"]);
    assert.deepEqual([await missed("g", "b"), await missed("g", "c"), await missed("g")], ["cd", "d", "cd"]);
  });

  test("in a full share a large group loses its own messages, and many groups lose the oldest", async (t) => {
    const { append, missed } = await open(t, kind);
    const rule = { size: 100, sharers: sharersFor(40_000) };
    await append("small", [..."ab"], rule);
    for (const id of "abcdefghijklmnopqrstuvwxyz") await append("large", [id], rule, 4000);
    assert.deepEqual(
      [await missed("small", "a"), await missed("large", "a"), await missed("large", "y")],
      ["b", "gap", "z"],
    );
    for (let group = 0; group < 100; group++)
      await append(`many-${group}`, ["a"], { ...rule, ttlMs: 2e9 + 1000 * group });
    assert.deepEqual([await missed("small", "a"), await missed("many-99")], ["gap", "a"]);
  });
});
