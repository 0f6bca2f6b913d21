import assert from "node:assert/strict";
import { test } from "node:test";
import { heldBy } from "@halfsync/broker";
import { encodeRecord, encodeSession, newSession } from "@halfsync/wire";
import { openBroker } from "../../../../tests/harness/broker-rig.ts";

test("a restored session counts for what its close will take away: its bytes, and its user's place in the directory", async (t) => {
  const { gateway, client } = openBroker(t, "redis");
  const { port } = await gateway();
  const opened = { ...newSession("tcp", { address: "192.0.2.1", port: 1 }), phase: "open" };
  const [anonymous, bound] = [encodeSession(opened), encodeSession({ ...opened, user: "ada" })];
  await port.restore([
    [1, encodeRecord("p", anonymous)],
    [2, encodeRecord("q", bound)],
  ]);
  const usage = await client().port.usage();
  assert.equal(heldBy(usage, "state", "p"), anonymous.length);
  assert.equal(heldBy(usage, "state", "q"), bound.length + 2 * (64 + "ada".length));
});
