import { setMaxListeners } from "node:events";
import type { App } from "@halfsync/app";
import { Handshakes } from "./handshakes.ts";
import { listen } from "./listener.ts";
import type { Site } from "./site.ts";
import { keepPinging } from "./websocket/pings.ts";

/** Opens the app's ports. After `close` no connection is added; those that exist are the gateway's to drain. */
export async function openTransports(site: Site, app: App): Promise<{ close(): void }> {
  const closing = new AbortController();
  const { signal } = closing;
  setMaxListeners(0, signal);
  const handshakes = new Handshakes(site, signal);
  const protocols = Object.entries(app.protocols);
  const listeners = protocols.flatMap(([name, { listen = [] }]) => listen.map((options) => ({ name, options })));
  try {
    for (const { name, options } of listeners) await listen(site, handshakes, name, options, signal);
  } catch (error) {
    closing.abort();
    throw error;
  }
  if (listeners.some(({ options }) => options.transport === "websocket")) keepPinging(site, signal);
  return { close: () => closing.abort() };
}
