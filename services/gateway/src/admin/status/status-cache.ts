import type { Broker } from "@halfsync/broker";
import { within } from "@halfsync/host/clock";
import { oneAtATime } from "@halfsync/host/one-at-a-time";
import type { Status } from "@halfsync/status";

/** A scrape or a page waits for the broker this long at most. */
const TIMEOUT_MS = 1000;

/** The status of the whole deployment, for scrapes and pages. However many ask, the broker gets one request at a time. */
export class StatusCache {
  /** The last status that the broker gave, however old. */
  last: Status | undefined;
  /** Whether the last refresh had its answer in time, from a broker that takes writes. */
  isBrokerUp = false;
  /** No process can report while this is set, so `last` stays as it was. */
  writeRefusal: Status["writeRefusal"];
  /** Whether callbacks were last seen to be run by an lf group. It is remembered when no member is left. */
  isLf = false;
  /** A busy group is often between leaders, so one that has had any since the last refresh counts as led. */
  hasLeader = false;
  /** Brings the fields up to date. It never rejects. */
  readonly refresh = oneAtATime(() => this.#wait());
  readonly #request = oneAtATime(() => this.#ask());
  readonly #broker: Pick<Broker, "status">;

  constructor(broker: Pick<Broker, "status">) {
    this.#broker = broker;
  }

  async #wait(): Promise<void> {
    const hasAnswered = await within(TIMEOUT_MS, this.#request()).catch(() => false);
    if (!hasAnswered) this.writeRefusal = undefined;
    this.isBrokerUp = hasAnswered && !this.writeRefusal;
  }

  async #ask(): Promise<void> {
    const status = await this.#broker.status();
    const { leader, members, writeRefusal } = status;
    this.writeRefusal = writeRefusal;
    if (writeRefusal) return;
    const roles = new Set(members.map(({ role }) => role));
    this.isLf = !roles.has("worker") && !roles.has("start") && (roles.has("lf") || this.isLf);
    this.hasLeader = leader.holder !== null || leader.turns > (this.last?.leader.turns ?? Infinity);
    this.last = status;
  }
}
