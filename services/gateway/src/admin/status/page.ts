import { readFileSync } from "node:fs";
import type { Broker } from "@halfsync/broker";
import type { Host } from "@halfsync/host";
import type { Activity } from "@halfsync/status";
import { type OutageFinding, outageViewOf, redisOutage } from "./outage-view.ts";
import { RecentEvents } from "./recent-events.ts";
import type { StatusCache } from "./status-cache.ts";
import { viewOf } from "./view.ts";

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

const FILES = {
  "/": ["status.html", "text/html"],
  "/status.css": ["status.css", "text/css"],
  "/status.js": ["status.js", "text/javascript"],
  "/status.svg": ["status.svg", "image/svg+xml"],
} as const;

/** What the gateway that serves the page knows without Redis. */
interface OwnGateway {
  id(): string;
  activity(): Partial<Activity>;
}

/** Serves the live status page, and the view that it polls. */
export function serveStatusPage(
  { http, stopping }: Host,
  broker: Broker,
  statusCache: StatusCache,
  own: OwnGateway,
): void {
  const recent = new RecentEvents();
  void recent.watch(broker, stopping);
  for (const [path, [name, type]] of Object.entries(FILES)) {
    const contents = readFileSync(new URL(`./assets/${name}`, import.meta.url));
    http.get(path, (_, reply) => reply.headers(HEADERS).type(`${type}; charset=utf-8`).send(contents));
  }
  http.get("/status-view", async (_, reply) => {
    await statusCache.refresh();
    reply.headers(HEADERS);
    const { isBrokerUp, last, writeRefusal, isLf } = statusCache;
    const outage = (finding: OutageFinding) =>
      reply.code(503).send(outageViewOf(finding, own.activity(), recent.events));
    if (!isBrokerUp || !last) return outage(redisOutage(writeRefusal));
    // This gateway is running, so a list without it is not yet complete.
    const isSettling =
      last.isSettling || (last.redis !== null && !last.members.some(({ gatewayId }) => gatewayId === own.id()));
    const view = viewOf({ ...last, isSettling }, isLf, recent.events);
    const settling = view.findings.find(({ code }) => code === "settling");
    return settling ? outage(settling) : view;
  });
}
