import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Child } from "../harness/child.ts";
import { needs } from "../harness/needs.ts";

async function chaos(...flags) {
  const child = new Child(process.execPath, [join(import.meta.dirname, "main.ts"), "--rate", "3000", ...flags]);
  return { status: await child.exited, output: child.output };
}

describe("chaos", needs("redis-server"), () => {
  for (const mode of ["hsha", "lf"]) {
    test(`${mode}: every promise holds through a short run`, async () => {
      const { status, output } = await chaos("--mode", mode, "--faults", "15", "--frames", "10000", "--seed", "7");
      assert.equal(status, 0, output);
    });
  }

  // A run ends at its first breach, which comes within a few faults. Without the lock, a breach needs no fault at all.
  // A room's member may hear a repeat, and so end the run, before the observer has seen the step.
  const removals = [
    ["connections", "fence", /promise [34], .* (twice|after \d+)/],
    ["connections", "progress", /promise [34], .* (twice|after \d+)/],
    ["actors", "fence", /promise 10, .* (lost an update|got reply|ran frame|heard message)/],
    ["actors", "lock", /promise 10, .* (lost an update|got reply|ran frame)/],
  ];
  for (const [workload, safeguard, breach] of removals) {
    test(`the checker of ${workload} notices a run without the ${safeguard}, and prints the seed`, async () => {
      const run = ["--workload", workload, "--without", safeguard, "--mode", "hsha", "--seed", "7"];
      const { status, output } = await chaos(...run, "--only", "worker freeze", "--faults", "150", "--frames", "0");
      assert.equal(status, 1, output);
      assert.match(output, breach);
      assert.match(output, /FAILED with seed 7/);
    });
  }
});
