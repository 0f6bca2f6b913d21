import type { AddressedEffect, Effect, Inquiry, OwnEffect } from "@halfsync/wire";
import type { Connection } from "../connection/connection.ts";
import type { Resumes } from "../history/resumes.ts";
import type { FanOut } from "../scheduling/fan-out.ts";
import type { Logins } from "./logins.ts";
import type { Membership } from "./membership.ts";
import { PendingReport, type Receipts } from "./receipts.ts";
import type { Tasks } from "./tasks.ts";

/** The parts of a gateway that effects act on. */
interface Parts {
  readonly membership: Membership;
  readonly receipts: Receipts;
  readonly resumes: Resumes;
  readonly tasks: Tasks;
  readonly fanOut: FanOut;
}

/** Carries out what callbacks and clients outside have asked for. */
export class EffectApplier {
  readonly #parts: Parts;
  readonly #logins: Logins;
  readonly #onInquiry: (inquiry: Inquiry) => void;

  constructor(parts: Parts, logins: Logins, onInquiry: (inquiry: Inquiry) => void) {
    this.#parts = parts;
    this.#logins = logins;
    this.#onInquiry = onInquiry;
  }

  /** `own` is the connection whose callbacks asked, if this gateway has it. */
  apply(effects: Effect[], own: Connection | undefined): void {
    for (const effect of effects) {
      if ("to" in effect) this.#applyAddressed(effect, own);
      else if (own) this.#applyOwn(effect, own);
      if (effect.op === "bind" && effect.protocol) this.#parts.membership.reportIfAbsent(effect.protocol, effect.user);
    }
  }

  #applyOwn(effect: OwnEffect, connection: Connection): void {
    const { membership, resumes, tasks } = this.#parts;
    switch (effect.op) {
      case "write":
        connection.run.countReply(effect.messages.bytes.length);
        return connection.send(effect.messages, false);
      case "close":
        return connection.close(effect);
      case "join":
        if (effect.from) resumes.begin(connection, effect.group, effect.from);
        return membership.join(connection, effect.group);
      case "endGap":
        return resumes.endGap(connection);
      case "startTask":
        return tasks.start(connection, effect.name, effect.number);
      case "output":
        return tasks.write(connection, effect);
      case "cancelTask":
        return tasks.end(connection, effect.name, "cancelled");
      case "taskEndHandled":
        return tasks.onEndHandled(connection, effect.number);
      case "endTask":
        return tasks.end(connection, effect.name, effect.outcome, effect);
      case "leave":
        return membership.leave(connection, effect.group);
      case "bind":
        return membership.bind(connection, effect.user, effect.at, effect.isExclusive);
      case "route":
        connection.actor = effect.actor;
        return;
      case "attach":
        return membership.attach(connection, effect.actor);
      case "setTimer":
        return connection.setTimer(effect.name, effect.ms);
      case "clearTimer":
        return connection.clearTimer(effect.name);
      case "switchMode":
        return connection.switchMode(effect.mode);
      case "startTls":
        return connection.startTls();
      case "resendSession":
        return connection.session.markUnrecorded();
      case "giveUp":
        return connection.link.onGivenUp?.();
      case "upgrade":
        connection.link.upgrade?.(effect.verdict);
        if ("status" in effect.verdict) connection.hangUp({ reason: "server" });
    }
  }

  #applyAddressed(effect: AddressedEffect, sender: Connection | undefined): void {
    const { membership, resumes, receipts, tasks, fanOut } = this.#parts;
    if ((effect.op === "send" || effect.op === "say") && effect.receipt) receipts.expect(effect.receipt);
    switch (effect.op) {
      case "list":
      case "say":
      case "trace":
      case "drain":
        return this.#onInquiry(effect);
      case "kick":
        if (effect.login) return this.#logins.evict(effect.to, effect.login);
        for (const connection of membership.find(effect.to, sender)) connection.kick(effect.reason);
        return;
      case "cancelTasks":
        for (const connection of membership.find(effect.to, sender)) tasks.cancel(connection, effect.name);
        return;
      case "send": {
        const { to, receipt, messages } = effect;
        if (effect.history) resumes.locator.onKept(to, messages.marks.length);
        const recipients = membership.find(to, sender);
        // A gateway that the message does not concern owes no report, and the broker ignores the one that it makes.
        const report = receipt
          ? new PendingReport(recipients.length, (outcome) => receipts.report(receipt, outcome))
          : undefined;
        sender?.run.countReply(messages.bytes.length, recipients.length);
        fanOut.count(recipients.length, messages.bytes.length);
        for (const connection of recipients) connection.send(messages, connection !== sender, report);
      }
    }
  }
}
