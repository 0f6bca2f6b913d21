import type { App, Target } from "@halfsync/app";
import { addressOf, copyFor, encodeFor, spread } from "./addressing.ts";
import { ask } from "./asking.ts";
import type { Exchange } from "./exchange.ts";
import { listAll } from "./listing.ts";
import { type AnySendOptions, send } from "./sending.ts";
import type { AskOptions, Client, RemoteRecipients } from "./types.ts";

/** Lends a call an exchange. It starts the call at once, so that calls keep their order. */
export type Lend = <T>(call: (exchange: Exchange) => Promise<T>) => Promise<T>;

/** A client's calls. Every mistake in them is a rejection, never a throw. */
export function clientCalls(app: App, lend: Lend): Omit<Client, "close"> {
  const to = (target: Target) => {
    const address = () => addressOf(app, target);
    return {
      send: (message: unknown, options: AnySendOptions = {}) =>
        lend(async (exchange) => send(exchange, encodeFor(app, address(), message), options)),
      write: (bytes: Uint8Array, options: AnySendOptions = {}) =>
        lend(async (exchange) => send(exchange, copyFor(app, address(), bytes), options)),
      ask: (message: unknown, options: AskOptions) =>
        lend(async (exchange) => ask(exchange, encodeFor(app, address(), message), options)),
      close: () =>
        lend(async (exchange) => {
          const effects = spread(app, address()).map((to) => ({ op: "kick", to, reason: "server" }) as const);
          await exchange.mail.post({ effects, receipts: [] });
        }),
    } as RemoteRecipients<unknown>;
  };
  return {
    to,
    connections: (target = {}) => lend(async (exchange) => listAll(exchange, addressOf(app, target, true))),
  };
}
