import type { Broker, Status } from "@halfsync/broker";
import { within } from "@halfsync/host/clock";

/** A scrape or a page waits for the broker this long at most. */
const PATIENCE_MS = 1000;

/** Looks at the whole deployment for scrapes and pages. However many ask, one question at a time goes to the broker. */
export class Lookout {
  /** The last status that the broker gave, however old. */
  last: Status | undefined;
  /** Whether the last look had its answer in time. */
  isBrokerUp = false;
  /** Whether callbacks were last seen to be run by an lf group. It is remembered when no member is left. */
  isLf = false;
  /** A busy group is often between leaders, so one that has had any since the last look counts as led. */
  hasLeader = false;
  readonly #broker: Pick<Broker, "status">;
  #question: Promise<void> | undefined;
  #look: Promise<void> | undefined;

  constructor(broker: Pick<Broker, "status">) {
    this.#broker = broker;
  }

  /** Brings the fields up to date. It never rejects. */
  look(): Promise<void> {
    this.#look ??= this.#wait().finally(() => {
      this.#look = undefined;
    });
    return this.#look;
  }

  async #wait(): Promise<void> {
    this.#question ??= this.#ask().finally(() => {
      this.#question = undefined;
    });
    this.isBrokerUp = await within(PATIENCE_MS, this.#question).catch(() => false);
  }

  async #ask(): Promise<void> {
    const status = await this.#broker.status();
    const { leader, members } = status;
    const roles = new Set(members.map(({ role }) => role));
    this.isLf = !roles.has("worker") && !roles.has("start") && (roles.has("lf") || this.isLf);
    this.hasLeader = leader.holder !== null || leader.turns > (this.last?.leader.turns ?? Infinity);
    this.last = status;
  }
}
