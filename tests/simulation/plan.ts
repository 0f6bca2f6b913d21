import { Random } from "../chaos/random.ts";
import { WORKLOADS } from "./workloads/index.ts";

const [KiB, MiB] = [2 ** 10, 2 ** 20];

/** Most promises need a Redis that keeps its writes, so a seed with these faults has only the workload that claims none of them. */
const LOSSES = ["lost-writes", "old-snapshot", "empty", "removed-jobs"];
/** Actors' timers follow Redis's clock, so a seed with these faults leaves out the workloads that time them. */
const CLOCK_STEPS = ["clock-ahead", "clock-back"];
const TIMED = ["actors", "streams"];

/** What halfsync does not always get past yet. `--all` brings it in. */
const UNMENDED = {
  faults: ["lost-writes", "old-snapshot", "empty", "removed-jobs", "clock-back"],
  workloads: ["slow-readers"],
  loads: [1.5, 3],
};

/**
 * All that a seed decides before it runs. Each seed has a few of the workloads, and a few of the rarer faults, since a
 * run with everything at once would take each only a little way.
 */
export function planOf(seed, { all = false, mode, workload, only = "" }) {
  const random = new Random(seed, "plan");
  const without = (names, unmended) => names.filter((name) => all || !unmended.includes(name));
  const rare = random.pick([[], [], CLOCK_STEPS, ...(all ? [LOSSES] : [])]);
  const chosen = without(rare, UNMENDED.faults).filter((_, at, { length }) => at === seed % length || random.oneIn(3));
  const leftOut = [...LOSSES, ...CLOCK_STEPS].filter((name) => !chosen.includes(name));
  // A rare fault has Redis's lane nearly to itself.
  if (chosen.length > 0) leftOut.push("stop", "freeze");
  const losesWrites = rare === LOSSES;

  const fitting = without(Object.keys(WORKLOADS), UNMENDED.workloads).filter(
    (name) => rare !== CLOCK_STEPS || !TIMED.includes(name),
  );
  const workloads = losesWrites
    ? ["devices"]
    : workload
      ? [workload]
      : [...new Set([random.pick(fitting), random.pick(fitting)])];
  const pathOf = (latencyMicros) => ({ latencyMicros, bytesPerMicro: 100, bufferBytes: Infinity });

  return {
    seed,
    mode: mode ?? (seed % 2 === 0 ? "lf" : "hsha"),
    workloads,
    /** A pattern for the names of its faults. */
    only: `^(?!redis (${leftOut.join("|")})$).*(${only})`,
    losesWrites,
    checksOrderOfService: seed % 5 === 0,
    pauseFactor: random.between(3, 10),
    maxmemory: random.pick([3, 4, 6]) * MiB,
    /** The part of a share, or of an actor's limit, that workloads ask for. */
    load: random.pick(without([0.2, 0.4, 1.5, 3], UNMENDED.loads)),
    env: {
      HALFSYNC_MAX_BUFFERED_BYTES: `${random.pick([1, 2, 128]) * MiB}`,
      HALFSYNC_CONCURRENCY: `${random.pick([200, 20_000])}`,
    },
    stepMicros: random.between(10, 60),
    redisPath: pathOf(random.between(30, 200)),
    distantPath: pathOf(random.between(300, 2000)),
    clientPath: { latencyMicros: random.between(50, 2000), bytesPerMicro: 1, bufferBytes: random.pick([16, 64]) * KiB },
  };
}
