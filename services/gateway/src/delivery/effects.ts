import type { AddressedEffect, Effect, Inquiry, OwnEffect } from "@halfsync/wire";
import type { Connection } from "../connection/connection.ts";
import type { Resumes } from "../history/resumes.ts";
import type { EndNotices } from "./end-notices.ts";
import type { Logins } from "./logins.ts";
import type { Membership } from "./membership.ts";
import { PendingReport, type Receipts } from "./receipts.ts";
import type { Tasks } from "./tasks.ts";

/** Carries out what callbacks and clients outside have asked for. */
export class EffectApplier {
  readonly #membership: Membership;
  readonly #logins: Logins;
  readonly #receipts: Receipts;
  readonly #resumes: Resumes;
  readonly #tasks: Tasks;
  readonly #endNotices: EndNotices;
  readonly #onInquiry: (inquiry: Inquiry) => void;

  constructor(
    {
      membership,
      receipts,
      resumes,
      tasks,
      endNotices,
    }: { membership: Membership; receipts: Receipts; resumes: Resumes; tasks: Tasks; endNotices: EndNotices },
    logins: Logins,
    onInquiry: (inquiry: Inquiry) => void,
  ) {
    this.#resumes = resumes;
    this.#tasks = tasks;
    this.#endNotices = endNotices;
    this.#membership = membership;
    this.#logins = logins;
    this.#receipts = receipts;
    this.#onInquiry = onInquiry;
  }

  /** `own` is the connection whose callbacks asked, if this gateway has it. */
  apply(effects: Effect[], own: Connection | undefined): void {
    for (const effect of effects) {
      if ("to" in effect) this.#applyAddressed(effect, own);
      else if (own) this.#applyOwn(effect, own);
      if (effect.op === "bind" && effect.protocol) this.#membership.reportIfAbsent(effect.protocol, effect.user);
    }
  }

  #applyOwn(effect: OwnEffect, connection: Connection): void {
    switch (effect.op) {
      case "write":
        connection.run.countReply(effect.messages.bytes.length);
        return connection.send(effect.messages, false);
      case "close":
        return connection.close(effect);
      case "join":
        if (effect.from) this.#resumes.begin(connection, effect.group, effect.from);
        return this.#membership.join(connection, effect.group);
      case "endGap":
        return this.#resumes.endGap(connection);
      case "startTask":
        return this.#tasks.start(connection, effect.name, effect.number);
      case "output":
        return this.#tasks.write(connection, effect);
      case "cancelTask":
        return this.#tasks.end(connection, effect.name, "cancelled");
      case "taskEndHandled":
        return this.#tasks.onEndHandled(connection, effect.number);
      case "endTask":
        return this.#tasks.end(connection, effect.name, effect.outcome, effect);
      case "leave":
        return this.#membership.leave(connection, effect.group);
      case "bind":
        return this.#membership.bind(connection, effect.user, effect.at, effect.isExclusive);
      case "route":
        connection.actor = effect.actor;
        return this.#endNotices.watch(connection);
      case "attach":
        return this.#membership.attach(connection, effect.actor);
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
    switch (effect.op) {
      case "list":
      case "say":
      case "trace":
      case "drain":
        return this.#onInquiry(effect);
      case "kick":
        if (effect.login) return this.#logins.evict(effect.to, effect.login);
        for (const connection of this.#membership.find(effect.to, sender)) connection.kick(effect.reason);
        return;
      case "send": {
        const { to, receipt, messages } = effect;
        if (effect.history) this.#resumes.locator.onKept(to, messages.marks.length);
        const recipients = this.#membership.find(to, sender);
        // A gateway that the message does not concern owes no report, and the broker ignores the one that it makes.
        const report = receipt
          ? new PendingReport(recipients.length, (outcome) => this.#receipts.report(receipt, outcome))
          : undefined;
        sender?.run.countReply(messages.bytes.length);
        for (const connection of recipients) connection.send(messages, connection !== sender, report);
      }
    }
  }
}
