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

export type StoredMembers = [protocol: Buffer, actor: Buffer, members: Buffer];

/**
 * The ops that close the members whose gateway is none of these, or undefined if there are none. The reaper has missed such
 * a member, because Redis had lost its record. Left alone, it would hold up every exclusive login to its actor.
 */
export function opsToRemoveOrphans(found: StoredMembers[], gateways: ReadonlySet<string>): Buffer | undefined {
  const ops: ActorOp[] = [];
  for (const [protocolName, actor, members] of found) {
    const protocol = String(protocolName);
    for (const member of decodeMembers(members).filter(({ gateway }) => !gateways.has(gateway))) {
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

/** Its state is gone, so it closes as a connection that was refused does, with no callback. */
function silentClose({ number, at, isExclusive }: Member, actor: string): Run {
  const blank = newSession("tcp", { address: "", port: 0 });
  const session = encodeSession({ ...blank, phase: "refused", attachment: { actor, at, isExclusive, epoch: 0 } });
  return { connection: number, first: 0, session, segments: [eventSegment("close", Date.now(), "gateway-lost")] };
}
