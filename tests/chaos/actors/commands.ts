const named = (kind, count) => Array.from({ length: count }, (_, index) => `${kind}-${index}`);

/** A device has one exclusive connection at a time, and a room has several that are not. The rest have none. */
export const DEVICES = named("device", 8);
export const ROOMS = named("room", 2);
const UNATTACHED = named("unattached", 4);
export const ACTORS = [...DEVICES, ...ROOMS, ...UNATTACHED];

const TIMERS = ["quiet", "loud", "spare"];
/** More would only queue behind the window, and draw out the end of the run. */
const MOST_DELIVERIES = 12;

/** Chooses what actors are asked to do. `protocol.ts` carries it out. */
export class Commands {
  #random;
  #actorChecker;

  constructor(random, actorChecker) {
    this.#random = random;
    this.#actorChecker = actorChecker;
  }

  /** A command for this actor. A post carries another command, so posts run in chains and circles. */
  next(name) {
    const random = this.#random;
    const target = random.pick(ACTORS);
    const roll = random.between(1, 200);
    if (roll <= 50) return ["post", target, this.next(target)];
    if (roll <= 70) return ["say"];
    if (roll <= 90) return ["set", random.pick(TIMERS), random.between(0, 500)];
    if (roll <= 95) return ["clear", random.pick(TIMERS)];
    if (roll <= 100 && this.hasRoom(name)) return ["keep", this.ttlFor(name)];
    if (roll <= 110 && this.hasRoom(target)) return ["deliver", target, this.ttlFor(target)];
    if (roll <= 113)
      return ["cancel", target, [...this.#actorChecker.expectationsOf(target).deliveries.keys()].at(-1) ?? "none"];
    return roll === 200 && random.oneIn(4) ? ["reset"] : ["count"];
  }

  hasRoom(name) {
    return this.#actorChecker.expectationsOf(name).deliveries.size < MOST_DELIVERIES;
  }

  /** With no TTL, a delivery waits for ever. Nobody acks for an unattached actor. */
  ttlFor(name) {
    return UNATTACHED.includes(name) || this.#random.oneIn(3) ? this.#random.between(1, 800) : undefined;
  }
}
