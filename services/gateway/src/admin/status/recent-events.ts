import type { Broker } from "@halfsync/broker";
import { sleep } from "@halfsync/host/clock";
import { counted, type Member, nameOf } from "@halfsync/status";
import { MEMBERS_LOOK_MS, SUMMARY_LATE_MS, SUMMARY_LIFE_MS } from "@halfsync/wire/limits";

/** So many are kept of each kind, so that the starts and stops of a deploy do not push a crash out of the list. */
const KEPT = 5;
/** A process that has not been heard of for this long is forgotten. */
const FORGET_MS = 600_000;

export interface RecentEvent {
  /** On the clock of `performance.now`. */
  at: number;
  text: string;
  isTrouble: boolean;
}

interface KnownProcess {
  member: Member;
  heardAt: number;
  /** When its summary was first missed, if that was before it could have expired. Only an orderly exit removes one. */
  withdrawnAt?: number;
  isReportedGone: boolean;
}

/** What has lately happened to a deployment's processes and to Redis, as this gateway saw it. */
export class RecentEvents {
  /** Newest first. */
  events: RecentEvent[] = [];
  readonly #known = new Map<string, KnownProcess>();
  #broker: "unseen" | "up" | "away" = "unseen";
  /** Nobody can report while Redis is away, so silence counts only from its return. */
  #returnedAt = -Infinity;

  /** Looks whether or not a page is open, since a page is usually opened after the trouble. */
  async watch(broker: Pick<Broker, "members" | "isConnected">, stopping: AbortSignal): Promise<void> {
    while (!stopping.aborted) {
      const members = await broker.members().catch(() => undefined);
      // A Redis that refuses writes still answers, with summaries that nobody can renew.
      if (members && !broker.isConnected) this.#onAway(performance.now(), "This gateway could not write to Redis.");
      else this.observe(members, performance.now());
      await sleep(MEMBERS_LOOK_MS, stopping);
    }
  }

  /** Takes one look at the members. They are undefined if the broker did not answer. */
  observe(members: Member[] | undefined, now: number): void {
    if (!members) return this.#onAway(now, "This gateway lost Redis.");
    if (this.#broker === "away") {
      this.#returnedAt = now;
      this.#add(now, "This gateway reached Redis again.", false);
    }
    for (const member of members) this.#onListed(member, now - member.silentMs);
    const listed = new Set(members.map(({ id }) => id));
    for (const [id, known] of this.#known) {
      this.#checkGone(known, listed.has(id), now);
      if (known.isReportedGone && now - known.heardAt > FORGET_MS) this.#known.delete(id);
    }
    this.#broker = "up";
  }

  #onAway(now: number, text: string): void {
    if (this.#broker !== "up") return;
    this.#broker = "away";
    this.#add(now, text, true);
  }

  #onListed(member: Member, heardAt: number): void {
    const known = this.#known.get(member.id);
    if (known?.isReportedGone && known.member.uptimeMs === member.uptimeMs) return;
    const name = nameOf(member);
    if (!known) this.#add(heardAt - member.uptimeMs, `${name} started.`, false);
    else if (known.isReportedGone) this.#add(heardAt, `${name} is reporting again.`, false);
    const deaths = (member.threadDeaths ?? 0) - (known?.member.threadDeaths ?? 0);
    if (deaths > 0 && this.#broker !== "unseen") {
      const threads = counted(deaths, "callback thread");
      this.#add(heardAt, `${name} replaced ${threads} that crashed or hung. Its log says why.`, true);
    }
    this.#known.set(member.id, { member, heardAt, isReportedGone: false });
  }

  /** Even a withdrawal is reported only after a silence, since a Redis that restarts empty loses every summary. */
  #checkGone(known: KnownProcess, isListed: boolean, now: number): void {
    const { member, heardAt } = known;
    const isBeforeExpiry = now - heardAt < (SUMMARY_LATE_MS + SUMMARY_LIFE_MS) / 2 && heardAt > this.#returnedAt;
    if (!isListed && (isBeforeExpiry || member.state === "stopping")) known.withdrawnAt ??= now;
    if (known.isReportedGone || now - Math.max(heardAt, this.#returnedAt) <= SUMMARY_LATE_MS) return;
    known.isReportedGone = true;
    if (known.withdrawnAt !== undefined) this.#add(known.withdrawnAt, `${nameOf(member)} stopped.`, false);
    else this.#add(heardAt, `${nameOf(member)} went silent: it crashed, was killed, froze or lost Redis.`, true);
  }

  #add(at: number, text: string, isTrouble: boolean): void {
    const events = [{ at, text, isTrouble }, ...this.events].sort((a, b) => b.at - a.at);
    const excess = events.filter((event) => event.isTrouble === isTrouble).slice(KEPT);
    this.events = events.filter((event) => !excess.includes(event));
  }
}
