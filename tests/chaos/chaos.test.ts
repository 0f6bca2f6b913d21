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
      const { status, output } = await chaos("--mode", mode, "--faults", "15", "--frames", "10000");
      assert.equal(status, 0, output);
    });
  }

  // A run ends at its first breach, which comes within a few faults.
  for (const safeguard of ["fence", "progress"]) {
    test(`the checker notices a commit without its ${safeguard}, and prints the seed`, async () => {
      const faults = ["--only", "worker freeze", "--faults", "150", "--frames", "0"];
      const { status, output } = await chaos("--without", safeguard, "--mode", "hsha", "--seed", "7", ...faults);
      assert.equal(status, 1, output);
      assert.match(output, /promise [34], .* (twice|after \d+)/);
      assert.match(output, /FAILED with seed 7/);
    });
  }
});
