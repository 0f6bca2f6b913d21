import { type ActorDefinition, DEFAULTS, type Settlement } from "@halfsync/app";
import {
  type ActorOp,
  type ActorRecord,
  actorEvent,
  encodeActorEvent,
  LOAD_LIMITS,
  MAIL_ITEM,
  type MailHead,
  type MailSummary,
  NO_BYTES,
} from "@halfsync/wire";
import type { Serials } from "../attempts/serials.ts";

type Message = MailHead["messages"][number];

/** To whom and when a turn offers, and within what limits. */
interface Offering {
  connection: string;
  now: number;
  window: number;
  ackTimeoutMs: number;
  send(blob: Buffer): void;
}

/**
 * The rules of a mailbox during one turn: the window, resending and expiry. The broker keeps the messages, and a turn
 * sees only their head, so a message costs the same however many wait. A message is settled by an op that removes it
 * and posts its outcome in one step, which is why it has exactly one.
 */
export class Mailbox {
  readonly #record: ActorRecord;
  readonly #definition: ActorDefinition;
  readonly #ops: ActorOp[];
  readonly #serials: Serials;
  /** As it was when the turn began, if the turn was given it. */
  readonly #head: MailHead | undefined;
  readonly #settled = new Set<string>();
  readonly #added: Message[] = [];
  #wasCleared = false;

  constructor(
    record: ActorRecord,
    definition: ActorDefinition,
    head: MailHead | undefined,
    ops: ActorOp[],
    serials: Serials,
  ) {
    this.#serials = serials;
    this.#record = record;
    this.#definition = definition;
    this.#head = head;
    this.#ops = ops;
  }

  add(id: string, blob: Buffer, expiresAt: number): void {
    this.#record.mail ??= { last: 0, cancelledUpTo: 0, offeredUpTo: 0, offers: [] };
    const { mail } = this.#record;
    this.#cancelIfCleared(mail, id);
    this.#ops.push(["addMail", id, blob, ++mail.last, expiresAt]);
    this.#added.push({ id, number: mail.last, expiresAt, blob });
  }

  settle(id: string, outcome: Settlement["outcome"]): void {
    const { mail } = this.#record;
    if (!mail) return;
    this.#cancelIfCleared(mail, id);
    this.#settle(mail, id, outcome, Infinity);
  }

  /** Cancels every message so far. Later turns do that in steps, and offer nothing until they are through. */
  clear(): void {
    const { mail } = this.#record;
    if (mail) mail.cancelledUpTo = mail.last;
    this.#wasCleared = true;
  }

  /** Ends the turn: expires and sends what is due. Returns when the mailbox next needs a turn. */
  finish(now: number, recipient: { id: string | undefined; isNew: boolean }, send: (blob: Buffer) => void): number {
    const [record, head] = [this.#record, this.#head];
    const { mail } = record;
    if (!mail) return Infinity;
    if (head?.messages.length === 0 && this.#added.length === 0) return this.#onEmpty();
    const { window = DEFAULTS.window, ackTimeoutMs = DEFAULTS.ackTimeoutMs } = this.#definition.mailbox ?? {};
    if (head) this.#sweep(mail, head, now);
    const connection = mail.cancelledUpTo === 0 ? recipient.id : undefined;
    const isOffering = connection !== undefined;
    if (isOffering) {
      const offering = { connection, now, window, ackTimeoutMs, send };
      if (head) this.#offer(mail, head.messages, offering);
      this.#offer(mail, this.#nextInLine(mail, offering), offering);
    }
    const isAllOffered = mail.offeredUpTo === mail.last;
    if (isAllOffered && mail.offers.length === 0) return this.#onEmpty();

    const stored = head?.nextExpiry ?? mail.expiresAt ?? Infinity;
    const expiresAt = this.#added.reduce((earliest, each) => Math.min(earliest, each.expiresAt), stored);
    mail.expiresAt = expiresAt === Infinity ? undefined : expiresAt;
    record.mailToLoad = Math.max(window, mail.offers.length, mail.cancelledUpTo > 0 ? LOAD_LIMITS.expiredIds : 0);
    const mayHaveRoom = this.#settled.size > 0 || (isOffering && this.#added.length > 0 && mail.offers.length < window);
    if ((mayHaveRoom && !isAllOffered) || mail.cancelledUpTo > 0 || (isOffering && recipient.isNew && !head))
      this.#ops.push(["push", "", MAIL_ITEM]);
    const sentAt = mail.offers.reduce((earliest, offer) => Math.min(earliest, offer.sentAt), Infinity);
    return Math.min(expiresAt, isOffering ? sentAt + ackTimeoutMs : Infinity);
  }

  #onEmpty(): number {
    Object.assign(this.#record, { mail: undefined, mailToLoad: 0 });
    return Infinity;
  }

  /**
   * This turn's first messages, if nothing must be sent before them. They go at once, which spares a turn to load them.
   * They stay within what a turn would load, so that they can be sent again.
   */
  #nextInLine({ offers, offeredUpTo }: MailSummary, { connection, now }: Offering): Message[] {
    if (this.#added[0]?.number !== offeredUpTo + 1 || offers.some((offer) => offer.connection !== connection))
      return [];
    const ids = new Set(offers.map(({ id }) => id));
    let bytes = offers.reduce((sum, offer) => sum + offer.bytes, 0);
    const next: Message[] = [];
    for (const message of this.#added) {
      const { id, expiresAt, blob } = message;
      if (ids.has(id) || this.#settled.has(id) || expiresAt <= now || bytes >= LOAD_LIMITS.mailBytes) break;
      ids.add(id);
      bytes += blob.length;
      next.push(message);
    }
    return next;
  }

  #sweep(mail: MailSummary, { messages, expired }: MailHead, now: number): void {
    const cleared = messages.filter(({ number }) => number <= mail.cancelledUpTo);
    for (const { id } of cleared) if (!this.#settled.has(id)) this.#cancelIfCleared(mail, id);
    if (cleared.length === 0 && !this.#wasCleared) mail.cancelledUpTo = 0;
    const late = messages.flatMap(({ id, expiresAt }) => (expiresAt <= now ? id : []));
    for (const id of [...expired, ...late]) if (!this.#settled.has(id)) this.settle(id, "expired");
  }

  #offer(mail: MailSummary, messages: Message[], { connection, now, window, ackTimeoutMs, send }: Offering): void {
    if (messages.length === 0) return;
    const offers = new Map(mail.offers.map((offer) => [offer.id, offer]));
    for (const { id, number, blob } of messages) {
      const offer = offers.get(id);
      const isDue = offer
        ? offer.connection !== connection || offer.sentAt + ackTimeoutMs <= now
        : offers.size < window;
      if (!isDue || this.#settled.has(id)) continue;
      offers.set(id, { id, connection, sentAt: now, timesSent: (offer?.timesSent ?? 0) + 1, bytes: blob.length });
      mail.offeredUpTo = Math.max(mail.offeredUpTo, number);
      send(blob);
    }
    mail.offers = [...offers.values()];
  }

  #cancelIfCleared(mail: MailSummary, id: string): void {
    if (mail.cancelledUpTo > 0) this.#settle(mail, id, "cancelled", mail.cancelledUpTo);
  }

  #settle(mail: MailSummary, id: string, outcome: Settlement["outcome"], upTo: number): void {
    const place = mail.offers.findIndex((offer) => offer.id === id);
    const timesSent = place < 0 ? 0 : (mail.offers.splice(place, 1)[0]?.timesSent ?? 0);
    const isHeard = this.#definition.onSettled !== undefined && this.#record.clearing?.fate !== "drop";
    const event = isHeard && actorEvent("settled", this.#serials.nextId(), { id, outcome, timesSent });
    this.#ops.push(["settle", id, event ? encodeActorEvent(event) : NO_BYTES, upTo]);
    this.#settled.add(id);
  }
}
