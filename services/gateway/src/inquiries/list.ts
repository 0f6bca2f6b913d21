import { type ConnectionInfo, type Findings, parseConnectionId } from "@halfsync/broker";
import type { Connection } from "../connections/connection.ts";

/** A page of connections, by number. */
export function list(gateway: string, found: Connection[], page: { limit: number; after: string[] }): Findings["list"] {
  const last = page.after.map(parseConnectionId).find((id) => id.gateway === gateway)?.number ?? 0;
  const rest = found.filter(({ number }) => number > last).sort((a, b) => a.number - b.number);
  const connections = rest.slice(0, page.limit).map((connection) => describe(gateway, connection));
  return { connections, hasMore: rest.length > page.limit };
}

function describe(gateway: string, { id, lane, link, peer, openedAt, presenceIfAny }: Connection): ConnectionInfo {
  return {
    id,
    protocol: lane.name,
    gateway,
    user: presenceIfAny?.user,
    groups: [...(presenceIfAny?.groups ?? [])],
    transport: link.transport,
    remoteAddress: peer.address,
    remotePort: peer.port,
    openedAt,
  };
}
