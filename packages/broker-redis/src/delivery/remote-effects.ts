import { SHARES } from "@halfsync/broker";
import type { Audience, RemoteEffects } from "@halfsync/wire";

/** As `liveGatewaysOf` in Lua reads it. */
const spellAudience = (audience: Audience) => (audience === "all" ? "*" : audience.join(","));

/** Every gateway concerned, as `obstacleTo` in Lua reads it. The `homes` come first. */
export function spellConcerned({ audience, routes }: RemoteEffects, homes: string[] = []): string {
  if (routes) return [...homes, `@${routes}`].join(",");
  return audience === "all" ? "*" : [...new Set([...homes, ...audience])].join(",");
}

/** As the module `delivery/remote-effects` takes them. */
export function remoteArguments(remote: RemoteEffects, capacity: number) {
  const { entry, binds = [], receipts, appends = [] } = remote;
  return {
    audience: spellConcerned(remote),
    entry,
    binds,
    receipts: receipts.map(({ id, isQueued, client, header, audience, piece = 0 }) => ({
      id,
      stored: `${isQueued ? "q" : "-"}${client}\n${header}`,
      audience: spellAudience(audience),
      piece,
    })),
    appends: appends.map((append) => ({ ...append, limit: Math.floor((capacity * SHARES.history) / append.sharers) })),
  };
}
