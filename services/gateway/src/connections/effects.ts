import {
  type Address,
  type AddressedEffect,
  type OwnEffect,
  parseConnectionId,
  type RunReport,
} from "@halfsync/broker";
import { answerInquiry } from "../inquiries/answer.ts";
import type { Connection } from "./connection.ts";
import type { Gateway } from "./gateway.ts";
import { Delivery } from "./receipts.ts";

/** Carries out what a run's callbacks asked for, in the order that they asked. */
export function applyEffects(gateway: Gateway, { effects }: RunReport, own: Connection | undefined): void {
  for (const effect of effects) {
    if ("to" in effect) applyAddressed(gateway, effect, own);
    else if (own) applyOwn(gateway, effect, own);
  }
}

function applyOwn(gateway: Gateway, effect: OwnEffect, connection: Connection): void {
  switch (effect.op) {
    case "write":
      connection.flight.countReply(effect.parcel.bytes.length);
      return connection.send(effect.parcel, false);
    case "close":
      // The callback's own reason outranks any that the gateway had, here as in `onClose`.
      if (!connection.isCloseRaised) connection.reason = effect.reason;
      return connection.hangUp(effect);
    case "join":
      return connection.presence?.join(effect.group);
    case "leave":
      return connection.presence?.leave(effect.group);
    case "bind":
      return connection.presence?.bind(effect.user);
    case "setTimer":
      return connection.presence?.setTimer(effect.name, effect.ms, gateway.clock);
    case "clearTimer":
      return connection.presence?.clearTimer(effect.name);
    case "switchMode":
      return connection.switchMode(effect.mode);
    case "startTls":
      return connection.startTls();
    case "giveUp":
      return connection.link.onGivenUp?.();
    case "upgrade":
      connection.link.upgrade?.(effect.verdict);
      if ("status" in effect.verdict) connection.hangUp({ reason: "server" });
  }
}

function applyAddressed(gateway: Gateway, effect: AddressedEffect, sender: Connection | undefined): void {
  const recipients = find(gateway, effect.to);
  switch (effect.op) {
    case "list":
    case "say":
    case "trace":
      return answerInquiry(gateway, effect, (to) => find(gateway, to));
    case "kick":
      for (const connection of recipients) connection.kick(effect.reason);
      return;
    case "send": {
      // A gateway that the message does not concern owes no report, and the broker ignores the one that it makes.
      const delivery = effect.receipt ? new Delivery(gateway.receipts, effect.receipt, recipients.length) : undefined;
      sender?.flight.countReply(effect.parcel.bytes.length);
      for (const connection of recipients) connection.send(effect.parcel, connection !== sender, delivery);
    }
  }
}

/** This gateway's connections that an address names, each once. */
export function find(gateway: Gateway, { protocol, connections = [], users = [], groups = [], except }: Address) {
  const lane = gateway.lanes.get(protocol);
  const byId = (id: string) => {
    const parts = parseConnectionId(id);
    const connection = parts.gateway === gateway.id ? gateway.connections.get(parts.number) : undefined;
    return connection?.lane === lane && connection?.isWritable ? [connection] : [];
  };
  const sources: Iterable<Connection>[] = [
    ...connections.map(byId),
    ...users.map((user) => lane?.users.get(user) ?? []),
    ...groups.map((group) => lane?.groups.get(group) ?? []),
  ];
  const found = sources.length === 1 ? [...(sources[0] ?? [])] : [...new Set(sources.flatMap((source) => [...source]))];
  const excepted = new Set(except?.flatMap(byId));
  return excepted.size === 0 ? found : found.filter((connection) => !excepted.has(connection));
}
