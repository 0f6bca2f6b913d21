import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { needs } from "../harness/needs.ts";
import { simulate } from "./command.ts";

const SEEDS = 36;

describe("the simulation", needs("redis-server"), () => {
  let lines;

  test(`every promise holds for ${SEEDS} seeds, which between them run every script`, async () => {
    const { status, output } = await simulate("--seed", "1", "--seeds", `${SEEDS}`);
    lines = output.split("\n");
    assert.equal(status, 0, output);
    assert.match(output, /^Scripts that no seed ran: none\.$/m);
    assert.match(lines.at(-1), /^digest [0-9a-f]{64}$/);
  });

  test("a seed gives the same run in another process, whichever seeds came before it", async () => {
    const { output } = await simulate("--seed", `${SEEDS - 1}`, "--seeds", "2");
    assert.deepEqual(output.split("\n").slice(0, 2), lines.slice(SEEDS - 2, SEEDS));
  });
});
