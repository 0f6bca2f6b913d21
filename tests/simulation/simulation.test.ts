import assert from "node:assert/strict";
import { before, describe, test } from "node:test";
import { needs } from "../harness/needs.ts";
import { simulate } from "./command.ts";

/** Each half has a process, so that the seeds can use two cores. */
const HALF = 18;

describe("the simulation", needs("redis-server"), () => {
  let halves;
  before(async () => {
    halves = await Promise.all([1, HALF + 1].map((first) => simulate("--seed", `${first}`, "--seeds", `${HALF}`)));
  });

  test(`every promise holds for ${2 * HALF} seeds`, () => {
    for (const { status, output } of halves) {
      assert.equal(status, 0, output);
      assert.match(output, /\ndigest [0-9a-f]{64}$/);
    }
  });

  test("between them, those seeds run every script", () => {
    const [some, others] = halves.map(({ output }) =>
      /^Scripts that no seed ran: (.*)\.$/m.exec(output)[1].split(", "),
    );
    assert.deepEqual(
      some.filter((name) => name !== "none" && others.includes(name)),
      [],
    );
  });

  test("a seed gives the same run in another process, whichever seeds came before it", async () => {
    const { output } = await simulate("--seed", `${HALF}`, "--seeds", "2");
    const seedLines = (text) => text.split("\n").filter((line) => line.startsWith("seed "));
    const earlier = halves.flatMap((half) => seedLines(half.output));
    assert.deepEqual(seedLines(output), earlier.slice(HALF - 1, HALF + 1));
  });
});
