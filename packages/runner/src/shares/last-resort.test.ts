import assert from "node:assert/strict";
import { test } from "node:test";
import { LastResort } from "./last-resort.ts";

/** Each asks in turn, and one that is chosen closes. Returns them in the order chosen, with the round. */
function chosenOf(ids) {
  const [resort, waiting, chosen] = [new LastResort(), new Set(ids), []];
  for (let round = 0; waiting.size > 0 && round < 100; round++)
    for (const id of waiting) if (resort.isFor(id) && waiting.delete(id)) chosen.push([id, round]);
  return chosen;
}

test("workers that meet the same connections in different orders choose the same one, and then the next", () => {
  for (const ids of ["abcd", "dcba", "cadb"]) {
    const chosen = chosenOf(ids);
    assert.equal(chosen.map(([id]) => id).join(""), "abcd");
    assert.equal(new Set(chosen.map(([, round]) => round)).size, 4);
  }
});
