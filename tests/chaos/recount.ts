import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ITEM_BYTES } from "@halfsync/wire";
import { PARKED_RECORD_BYTES } from "@halfsync/wire/limits";
import { keyOf } from "../harness/keys.ts";
import { withRedis } from "../harness/redis.ts";

const RECOUNT = readFileSync(new URL("./recount.lua", import.meta.url), "utf8");

const LOOK_MS = 250;

/**
 * The shares are enforced by counts, so each must equal what is there. An operator who removes jobs changes no count, and
 * so in such a run the checker gives the sweep `sweepMs` to correct that of jobs.
 */
export async function checkCounts({ deployment, checker }) {
  const recount = (redis) => redis.eval(RECOUNT, 1, keyOf(deployment, ""), ITEM_BYTES, PARKED_RECORD_BYTES);
  const sweptBy = performance.now() + (checker.sweepMs ?? 0);
  const awaitsSweep = (difference) => difference.includes(" for jobs,") && performance.now() < sweptBy;
  for (; ; await sleep(LOOK_MS)) {
    const differences = await withRedis(deployment.redis.url, recount);
    if (differences.length > 0 && differences.every(awaitsSweep)) continue;
    for (const difference of differences) checker.breach("bounded", difference);
    return;
  }
}
