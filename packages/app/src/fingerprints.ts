import { createHash } from "node:crypto";
import { inspect } from "node:util";
import type { App } from "./app.ts";
import type { Mode, Protocol } from "./protocol.ts";

/** A digest of each part of a protocol that a gateway fixes when it starts. A part that is not set has none. */
export type Fingerprint = Record<string, string>;

/** By protocol. */
export type Fingerprints = Record<string, Fingerprint>;

/** The part with the ports, the hosts and the TLS settings. Apps often read those from the environment. */
export const ADDRESSES = "addresses";

type Endpoint = { port: number; host?: string; tls?: unknown };

const IN_FULL = { depth: Infinity, maxArrayLength: Infinity, breakLength: Infinity, compact: true, sorted: true };

/** Lets two loads of an app, in any processes, be compared in what only a new gateway can change. */
export function fingerprintsOf({ protocols }: App): Fingerprints {
  return Object.fromEntries(Object.entries(protocols).map(([name, protocol]) => [name, fingerprintOf(protocol)]));
}

/** The names of the parts in which two fingerprints differ. */
export function differingParts(a: Fingerprint = {}, b: Fingerprint = {}): string[] {
  return Object.keys({ ...a, ...b }).filter((part) => a[part] !== b[part]);
}

/** Each part that differs between two loads of an app, as `protocol.part`. */
export function changesBetween(a: Fingerprints, b: Fingerprints): string[] {
  return Object.keys({ ...a, ...b }).flatMap((name) =>
    differingParts(a[name], b[name]).map((part) => `${name}.${part}`),
  );
}

function fingerprintOf(protocol: Protocol): Fingerprint {
  const { listen, dial, maxFrameBytes, maxConnections, rateLimit, idleTimeoutMs, refusal, modes } = protocol;
  const framings = Object.entries({ ...modes, default: protocol }).map(([name, mode]) => [name, framingOf(mode)]);
  const parts = {
    listen: listen?.map(withoutAddress),
    dial: dial?.map(withoutAddress),
    [ADDRESSES]: [listen, dial].map((endpoints) => endpoints?.map(addressOf)),
    framing: Object.fromEntries(framings),
    maxFrameBytes,
    maxConnections,
    rateLimit,
    idleTimeoutMs,
    refusal,
    // A gateway raises these events only if its own copy of the app has the callback.
    onIdle: protocol.onIdle && true,
    onUpgrade: protocol.onUpgrade && true,
  };
  const given = Object.entries(parts).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([part, value]) => [part, digestOf(value)]));
}

function addressOf({ port, host, tls }: Endpoint): unknown[] {
  return [port, host, tls];
}

function withoutAddress({ port: _port, host: _host, tls: _tls, ...rest }: Endpoint): object {
  return rest;
}

function digestOf(value: unknown): string {
  return createHash("sha256").update(inspect(value, IN_FULL)).digest("base64url").slice(0, 8);
}

/** A codec is known by how it splits a sample, which shows most changes, and by the options that it declares. */
function framingOf({ codec }: Mode): unknown[] {
  const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
  const splits = [...everyByte].map((start) => {
    try {
      return codec.splitAt(everyByte, start, 0);
    } catch {
      return "throws";
    }
  });
  return [codec.overhead, codec.splitOptions, ...splits];
}
