import type { Codec } from "@halfsync/codecs";
import { HalfsyncError } from "@halfsync/errors";
import type { ActorDefinition } from "./actor.ts";
import type { Addressing } from "./addressing.ts";
import type { Frame } from "./frame.ts";
import type { FailureContext, MetricsRegistry } from "./monitoring.ts";
import type { Attempts, Protocol } from "./protocol.ts";

/** What became of a keyed message, merged across gateways. */
export interface Completion {
  /** The key that it was sent with. */
  key: string;
  /** The connections whose sockets took all of it. */
  written: string[];
  /** The connections for which that is not confirmed. */
  failed: string[];
  /** The protocol that it was sent in. */
  protocol: string;
  /** The connection whose callback sent it, if one did. */
  sender: string | undefined;
}

/** An app's protocols, by name. */
export type Protocols = Record<string, { codec: Codec<unknown, never> }>;

/** What any of these protocols can send. */
export type MessageOf<P extends Protocols> = Parameters<P[keyof P]["codec"]["encode"]>[0];

/** What can be posted to the actors of any of these protocols. */
export type PostOf<P> = P extends {
  actor?: { onMessage?(actor: never, message: infer Message, frame: never): unknown };
}
  ? Message
  : never;

/** What {@link defineApp} takes and returns. Its `timeoutMs` and `retry` apply to `onCompletion`. */
export interface App<P extends Protocols = Record<string, Protocol>> extends Attempts {
  /** Each name is used in keys, logs and metrics: letters, digits, `-` and `_`. */
  protocols: P;
  /** Runs once for each keyed message. `server.to` sends in that message's protocol, after the callback returns. */
  onCompletion?(completion: Completion, server: Addressing<NoInfer<MessageOf<P>>>, frame: Frame): unknown;
  /** Runs before the first callback wherever callbacks run, and never in a gateway: the place to open pools. */
  onStart?(): unknown;
  /** Runs after the last callback. */
  onStop?(): unknown;
  /** Hears of every failed attempt of any callback, at once: the place to tell an error tracker. Nothing waits for it. */
  onFailure?(error: Error, context: FailureContext): unknown;
  /** A prom-client registry, which is served on `/metrics` wherever callbacks run. */
  metrics?: MetricsRegistry;
}

/**
 * Describes an app. Make it the default export of the module that every role loads.
 *
 * @example
 * export default defineApp({ protocols: { echo } });
 */
export function defineApp<P extends Protocols>(app: App<P>): App<P> {
  return app;
}

/** The app's protocol of that name. */
export function protocolOf(app: App, name: string): Protocol {
  const protocol = Object.hasOwn(app.protocols, name) ? app.protocols[name] : undefined;
  if (protocol) return protocol;
  const known = Object.keys(app.protocols).join(", ");
  throw new HalfsyncError("HS_BAD_ARGUMENT", `The app has no protocol ${JSON.stringify(name)}. It has: ${known}.`);
}

/** The actors of the app's protocol of that name. */
export function actorOf(app: App, protocol: string): ActorDefinition {
  const { actor } = protocolOf(app, protocol);
  if (actor) return actor;
  throw new HalfsyncError("HS_BAD_ARGUMENT", `The protocol ${protocol} has no actors. Give it actor: { state }.`);
}

/** Throws unless the actors of the app's protocol of that name can be posted to. */
export function assertTakesPosts(app: App, protocol: string): void {
  if (actorOf(app, protocol).onMessage) return;
  throw new HalfsyncError("HS_BAD_ARGUMENT", `post needs an onMessage in the actor of the protocol ${protocol}.`);
}

/** Throws unless the app's protocol of that name has this task. */
export function assertHasTask(app: App, protocol: string, name: string): void {
  if (Object.hasOwn(protocolOf(app, protocol).tasks ?? {}, name)) return;
  throw new HalfsyncError("HS_BAD_ARGUMENT", `The protocol ${protocol} has no task ${JSON.stringify(name)}.`);
}

/** The app with only the protocols that `--protocol` names. With no names, it is the whole app. */
export function withProtocols(app: App, names?: readonly string[]): App {
  if (!names) return app;
  const unknown = names.find((name) => !Object.hasOwn(app.protocols, name));
  if (unknown !== undefined) {
    const known = Object.keys(app.protocols).join(", ");
    throw new HalfsyncError("HS_BAD_SETTING", `The app has no protocol ${JSON.stringify(unknown)}. It has: ${known}.`);
  }
  return {
    ...app,
    protocols: Object.fromEntries(Object.entries(app.protocols).filter(([name]) => names.includes(name))),
  };
}
