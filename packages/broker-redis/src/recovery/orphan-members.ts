import {
  type ActorOp,
  decodeMembers,
  encodeActorOps,
  encodeSession,
  eventSegment,
  type Member,
  newSession,
  type Run,
  runsItem,
} from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";
import { BusyConnections } from "./busy-connections.ts";

export type StoredMembers = [protocol: Buffer, actor: Buffer, members: Buffer];

/**
 * The ops that close the members that nothing else will close, or undefined if there are none. Left alone, such a member
 * would hold up every exclusive login to its actor. Redis has lost writes, and then:
 *
 * - Its gateway, which is none of these, has ended, and the reaper has found no record of it.
 * - Or an earlier run was handled again, which undid the attach in its record, so its close has passed the actor by.
 */
export async function opsToRemoveOrphans(
  redis: RedisConnection,
  found: StoredMembers[],
  gateways: ReadonlySet<string>,
): Promise<Buffer | undefined> {
  const ops: ActorOp[] = [];
  for (const [protocolName, actor, stored] of found) {
    const [protocol, members] = [String(protocolName), decodeMembers(stored)];
    const isHandingOver = members.some(({ isHeld }) => isHeld);
    for (const member of members) {
      const isOrphan = !gateways.has(member.gateway) || (isHandingOver && (await hasClosed(redis, member)));
      if (!isOrphan) continue;
      const item = runsItem({
        gateway: member.gateway,
        number: 0,
        protocol,
        runs: [silentClose(member, String(actor))],
      });
      ops.push(["select", protocol, actor], ["push", "", item]);
    }
  }
  return ops.length > 0 ? encodeActorOps(ops) : undefined;
}

async function hasClosed(redis: RedisConnection, { gateway, number }: Member): Promise<boolean> {
  if (await redis.client.hexists(redis.key("gateway", gateway, "sessions"), String(number))) return false;
  return !(await new BusyConnections(redis, gateway).read()).has(number);
}

/** Its state is gone, so it closes as a connection that was refused does, with no callback. */
function silentClose({ number, at, isExclusive }: Member, actor: string): Run {
  const blank = newSession("tcp", { address: "", port: 0 });
  const session = encodeSession({ ...blank, phase: "refused", attachment: { actor, at, isExclusive, epoch: 0 } });
  return { connection: number, first: 0, session, segments: [eventSegment("close", Date.now(), "gateway-lost")] };
}
