import { SLOW_HAND_OVER_MS } from "@halfsync/wire/limits";
import { type Finding, warning } from "./finding.ts";
import type { Status } from "./status.ts";
import { counted, duration } from "./wording.ts";

/** A command about one actor. It needs the protocol wherever several have actors. */
const command = (words: string, protocol: string) => `"halfsync ${words} NAME --protocol ${protocol}"`;
const show = (protocol: string) => command("actors show", protocol);
const giveUp = (protocol: string) => command("give-up --actor", protocol);

const FULL_WORDING = {
  inbox: {
    plural: "inboxes",
    effect: "Posts and deliveries from outside are refused, and connections that post wait.",
    remedy: (protocol: string) =>
      `See with ${show(protocol)} whether it retries. Make its callbacks quicker, spread the posts over more actors, or raise maxmemory. ` +
      `${command("actors park", protocol)} parks the posts that wait.`,
  },
  mailbox: {
    plural: "mailboxes",
    effect: "Deliveries from outside are refused, and those from callbacks wait.",
    remedy: (protocol: string) =>
      `See with ${show(protocol)} whether its device is attached and acknowledges. Cancel deliveries, or raise maxmemory.`,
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
        `${show(protocol)} gives the error. For its stack, look for "a callback failed" in the workers' logs. ` +
          `${giveUp(protocol)} ends the retries.`,
      );
      yield { ...finding, actors: { protocol, names: [retrying.oldest] } };
    }
    if (handingOver.oldestMs >= SLOW_HAND_OVER_MS) {
      const finding = warning(
        "slow-hand-over",
        `A new connection has waited ${duration(handingOver.oldestMs)} to take over an actor of ${protocol}.`,
        `The frames and onClose of the older connection come first. ${show(protocol)} shows whether they are being retried, ` +
          `and ${giveUp(protocol)} ends that.`,
      );
      yield { ...finding, actors: { protocol, names: [handingOver.oldest] } };
    }
  }
}

export function* fullActors({ actors }: Status): Iterable<Finding> {
  for (const { protocol, full } of actors) {
    for (const [part, own] of Map.groupBy(full, ({ part }) => part)) {
      const { plural, effect, remedy } = FULL_WORDING[part];
      const problem = `Protocol ${protocol} has ${counted(own.length, `full ${part}`, `full ${plural}`)}. ${effect}`;
      yield {
        ...warning("actor-full", problem, remedy(protocol)),
        actors: { protocol, names: own.map(({ name }) => name) },
      };
    }
  }
}
