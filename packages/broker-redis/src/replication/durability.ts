import type { Durability } from "@halfsync/status";
import { infoField, isDenial } from "../connection/info.ts";
import { parseReplication, replicasInStep } from "./replicas.ts";
import { readRoster, rosterKey, type Sender } from "./roster.ts";

/** Reads what keeps this Redis from losing writes. It writes nothing, so it works while Redis refuses that. */
export async function readDurability(redis: Sender, isWaived: boolean): Promise<Durability> {
  const [reply, roster] = await Promise.all([redis.send<Buffer>("info", []), readRoster(redis)]);
  const info = String(reply);
  const now = parseReplication(info);
  const { connected } = now;
  return {
    hasAppendOnlyFile: infoField(info, "aof_enabled") === "1",
    replicas: {
      connected,
      inStep: replicasInStep(now, roster).length,
      expected: Math.max(roster?.expected ?? 0, connected),
      key: rosterKey(redis),
    },
    // A wait for no replica ends at once.
    isWaitDenied: connected > 0 && (await redis.send("wait", [0, 1]).then(() => false, isDenial)),
    isWaived,
  };
}
