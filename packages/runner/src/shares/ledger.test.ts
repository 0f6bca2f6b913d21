import assert from "node:assert/strict";
import { test } from "node:test";
import { emptyUsage } from "@halfsync/broker";
import { Ledger } from "./ledger.ts";

const [KiB, MiB] = [2 ** 10, 2 ** 20];

/** The share for state is overdrawn, and the broker is past the ceiling of ended connections. */
function fullLedger(lastResort = "") {
  const usage = { ...emptyUsage(100 * MiB), used: 70 * MiB, lastResort };
  usage.held.state.chat = 70 * MiB;
  const ledger = new Ledger();
  ledger.update(usage);
  return ledger;
}

const fits = (ledger, id, bytes = KiB) => ledger.fitsState("chat", bytes, bytes, { id, overdraft: "ending" });

test("when ended connections have filled the broker, the first to ask goes on alone, and its commit claims that", () => {
  const ledger = fullLedger();
  assert.deepEqual(
    ["g-1", "g-2", "g-1"].map((id) => fits(ledger, id)),
    [true, false, true],
  );
  assert.equal(ledger.growth("state", "chat", KiB, true).limit.lastResort, "g-1");
});

test("a connection that another worker has chosen stays the only one", () => {
  const ledger = fullLedger("g-2");
  assert.deepEqual([fits(ledger, "g-1"), fits(ledger, "g-2")], [false, true]);
});

test("a connection whose commit could not pass through the broker is not chosen", () => {
  const ledger = fullLedger();
  assert.deepEqual([fits(ledger, "g-1", 4 * MiB), fits(ledger, "g-2")], [false, true]);
});
