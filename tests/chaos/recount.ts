import { readFileSync } from "node:fs";
import { ITEM_BYTES } from "@halfsync/wire";
import { PARKED_RECORD_BYTES } from "@halfsync/wire/limits";
import { keyOf } from "../harness/keys.ts";
import { withRedis } from "../harness/redis.ts";

const RECOUNT = readFileSync(new URL("./recount.lua", import.meta.url), "utf8");

/** The shares are enforced by counts that are only ever added to and taken from, so each must equal what is there. */
export async function checkCounts({ deployment, checker }) {
  const recount = (redis) => redis.eval(RECOUNT, 1, keyOf(deployment, ""), ITEM_BYTES, PARKED_RECORD_BYTES);
  for (const difference of await withRedis(deployment.redis.url, recount)) checker.breach("bounded", difference);
}
