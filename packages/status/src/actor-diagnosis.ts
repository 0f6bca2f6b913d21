import { SLOW_HAND_OVER_MS } from "@halfsync/wire/limits";
import { type Finding, warning } from "./finding.ts";
import type { Status } from "./status.ts";
import { counted, duration, listed } from "./wording.ts";

const OVERDUE_MS = 5000;

const SHOW = '"halfsync actors show NAME"';

const FULL_WORDING = {
  inbox: {
    plural: "inboxes",
    effect: "Posts and deliveries from outside are refused, and connections that post wait.",
    remedy: `See with ${SHOW} whether it retries. Make its callbacks quicker, spread the posts over more actors, or raise maxmemory.`,
  },
  mailbox: {
    plural: "mailboxes",
    effect: "Deliveries from outside are refused, and those from callbacks wait.",
    remedy: `See with ${SHOW} whether its device is attached and acknowledges. Cancel deliveries, or raise maxmemory.`,
  },
};

/** What holds up actors, and so explains frames and timers that are late. */
export function* actorCauses(status: Status): Iterable<Finding> {
  for (const actors of status.actors) {
    const { protocol, retrying, handingOver } = actors;
    if (retrying.count > 0) {
      const problem = `${counted(retrying.count, "actor")} of ${protocol} ${retrying.count === 1 ? "is" : "are"} retrying an event`;
      const finding = warning(
        "actors-retrying",
        `${problem}, the longest for ${duration(retrying.oldestMs)}.`,
        `${SHOW} gives the error. For its stack, look for "a callback failed" in the workers' logs.`,
      );
      yield { ...finding, actors: { protocol, names: [retrying.oldest] } };
    }
    if (handingOver.oldestMs >= SLOW_HAND_OVER_MS) {
      const finding = warning(
        "slow-hand-over",
        `A new connection has waited ${duration(handingOver.oldestMs)} to take over an actor of ${protocol}.`,
        `The frames and onClose of the older connection come first. ${SHOW} shows whether they are being retried.`,
      );
      yield { ...finding, actors: { protocol, names: [handingOver.oldest] } };
    }
  }
}

export function* overdueTimers({ actors }: Status): Iterable<Finding> {
  const late = actors.filter(({ overdueMs }) => overdueMs >= OVERDUE_MS);
  if (late.length === 0) return;
  const longest = duration(Math.max(...late.map(({ overdueMs }) => overdueMs)));
  yield warning(
    "overdue-timers",
    `The timers of the actors of ${listed(late.map(({ protocol }) => protocol))} are ${longest} late.`,
    "More are due than the workers can run. Add workers, or spread the timers over time.",
  );
}

export function* fullActors({ actors }: Status): Iterable<Finding> {
  for (const { protocol, full } of actors) {
    for (const [part, own] of Map.groupBy(full, ({ part }) => part)) {
      const { plural, effect, remedy } = FULL_WORDING[part];
      const problem = `Protocol ${protocol} has ${counted(own.length, `full ${part}`, `full ${plural}`)}. ${effect}`;
      yield { ...warning("actor-full", problem, remedy), actors: { protocol, names: own.map(({ name }) => name) } };
    }
  }
}
