// The findings about logins and input that are lost. Neither is retried or parked, so nothing else would show them.
import { type Finding, warning } from "./finding.ts";
import type { Losses, Member, Status } from "./status.ts";
import { counted, duration, namesOf } from "./wording.ts";

/** Losses are judged over this time, so their findings end this long after the last one at most. */
export const LOSS_WINDOW_MS = 20_000;

/** A fault on this side hits several senders. */
const WIDESPREAD = { senders: 3, part: 0.25, fewest: { login: 5, gateway: 10, callback: 10 } };
/** One sender may be a stray client. It counts only if next to nothing gets through, as with a dialled feed. */
const LONE = { fewest: 20, mostPassed: 2 };

interface HeavyLosses extends Losses {
  /** The processes that lost any. */
  members: Member[];
}

function isHeavy({ stage, lost, passed, senders }: Losses): boolean {
  if (lost >= LONE.fewest && passed <= LONE.mostPassed) return true;
  const part = lost / (lost + passed);
  return senders >= WIDESPREAD.senders && lost >= WIDESPREAD.fewest[stage] && part >= WIDESPREAD.part;
}

/** The whole deployment's recent losses, where they are more than a stray client explains. */
export function heavyLosses({ members }: Pick<Status, "members">): HeavyLosses[] {
  const sums = new Map<string, HeavyLosses>();
  for (const member of members) {
    for (const { protocol, stage, lost, passed, senders } of member.recentLosses ?? []) {
      const key = `${stage} ${protocol}`;
      const sum = sums.get(key) ?? { protocol, stage, lost: 0, passed: 0, senders: 0, members: [] };
      sums.set(key, sum);
      sum.lost += lost;
      sum.passed += passed;
      // One client's frames go to every worker.
      sum.senders = Math.max(sum.senders, senders);
      if (lost > 0) sum.members.push(member);
    }
  }
  return [...sums.values()].filter(isHeavy);
}

export function* lossFindings(status: Status): Iterable<Finding> {
  for (const { protocol, stage, lost, passed, members } of heavyLosses(status)) {
    const some = `${lost.toLocaleString("en")} of ${counted(lost + passed, stage === "login" ? "login" : "frame")}`;
    const lately = `in the last ${duration(LOSS_WINDOW_MS)}`;
    if (stage === "login") {
      yield warning(
        "logins-failing",
        `An error has refused ${some} to protocol ${protocol} ${lately}.`,
        `Look for "onUpgrade" in the logs of the processes that run callbacks, and of ${namesOf(members)}. If a release is the cause, roll it back.`,
      );
      continue;
    }
    const [why, advice] =
      stage === "gateway"
        ? ["were over a limit, or did not fit the framing", '"dropped", "discarded input" or "closing a connection"']
        : ["could not be decoded or handled, and were not parked", '"gave up on an event"'];
    yield warning(
      "input-dropped",
      `Protocol ${protocol} has lost ${some} ${lately}. They ${why}.`,
      `Look for ${advice} in the log of ${namesOf(members)}. If a release is the cause, roll it back.`,
    );
  }
}
