import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { needs } from "../harness/needs.ts";
import { simulate } from "./command.ts";

/** A commit that is applied twice shows in what clients get, or else in a recount. */
const REPEATED = /promise \d+, .* (twice|after \d+|lost an update|a second outcome|in place of|and a recount)/;
const BREACHES = {
  fence: REPEATED,
  progress: REPEATED,
  lock: REPEATED,
  priority: /promise 9, .* waited behind \d+ frames of a backlog/,
};

describe("the simulation", needs("redis-server"), () => {
  for (const [safeguard, breach] of Object.entries(BREACHES)) {
    test(`fails within 20 seeds without the ${safeguard}, and prints the seed and the promise`, async () => {
      const { status, output } = await simulate("--without", safeguard, "--seed", "1", "--seeds", "20", "--bail");
      assert.equal(status, 1, output);
      assert.match(output, /^seed \d+ FAILED/m);
      assert.match(output, breach);
    });
  }
});
