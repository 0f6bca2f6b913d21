import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { needs } from "../harness/needs.ts";
import { ABUSES } from "./abuses.ts";
import { runTrial } from "./trial.ts";

const MiB = 2 ** 20;

/** Abuses and limits are both scaled down. The time to recover is generous, since the machine may be busy. */
const SMALL = {
  scale: 0.2,
  maxmemory: 32 * MiB,
  budget: 24 * MiB,
  mustServe: true,
  durationMs: 1000,
  recoveryMs: 30_000,
};

/** These abuses move items of about a megabyte at any scale, so they need more memory for data in transit. */
const LARGER = {
  "growing-state": { scale: 0.4, maxmemory: 64 * MiB },
  "huge-replies": { budget: 32 * MiB },
  "dead-gateway": { budget: 32 * MiB },
};

const { skip } = process.platform === "linux" ? needs("redis-server") : { skip: "left out: needs Linux's /proc" };

describe("quiet clients are answered, memory is bounded, and all recovers", { skip, concurrency: 3 }, () => {
  // The modes differ only in how a job is taken, so the abuses alternate between them. `npm run overload` runs each abuse in both.
  for (const [index, [name, abuse]] of Object.entries(ABUSES).entries()) {
    const mode = index % 2 === 0 ? "hsha" : "lf";
    test(`${mode}: ${name}`, async (t) => {
      const { problems } = await runTrial(t, abuse, { ...SMALL, ...LARGER[name], mode });
      assert.deepEqual(problems, []);
    });
  }
});
