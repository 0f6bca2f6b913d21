import { Random } from "../chaos/random.ts";
import { WORKLOADS } from "./workloads/index.ts";

const [KiB, MiB] = [2 ** 10, 2 ** 20];

/**
 * Faults that void a part of the promises. A seed has those of one kind at most, and only workloads that do without
 * that part: most promises need a Redis that keeps its writes, and actors' timers follow its clock.
 */
const LOSSES = {
  faults: ["lost-writes", "old-snapshot", "empty", "removed-jobs"],
  suits: /^(devices|slow-readers|diallers|hoarders)$/,
};
const CLOCK_STEPS = { faults: ["clock-ahead", "clock-back"], suits: /^(?!actors|streams)/ };
const NEITHER = { faults: [], suits: /./ };

/**
 * All that a seed decides before it runs. It has a few of the workloads, since a run with all at once would take each
 * only a little way. Consecutive seeds take them in turn.
 */
export function planOf(seed, { mode, workload, only = "" }) {
  const random = new Random(seed, "plan");
  const names = Object.keys(WORKLOADS);
  const ownMode = random.pick(["hsha", "lf"]);

  const losesWrites = !workload && seed % 3 === 1;
  const first = workload ?? (losesWrites ? "devices" : names[seed % names.length]);
  const kind = losesWrites ? LOSSES : CLOCK_STEPS.suits.test(first) && random.oneIn(3) ? CLOCK_STEPS : NEITHER;
  const second = workload ?? random.pick(names.filter((name) => kind.suits.test(name)));
  const workloads = [...new Set([first, second])];

  const rare = random.pick(kind.faults);
  const leftOut = [
    ...[...LOSSES.faults, ...CLOCK_STEPS.faults].flatMap((name) => (name === rare ? [] : `redis ${name}`)),
    ...(rare ? ["redis (stop|freeze)"] : []),
  ];
  const pathOf = (latencyMicros) => ({ latencyMicros, bytesPerMicro: 100, bufferBytes: Infinity });

  return {
    seed,
    mode: mode ?? ownMode,
    workloads,
    /** A pattern for the names of its faults. */
    only: `^(?!(${leftOut.join("|")})$).*(${only})`,
    losesWrites,
    removesJobs: rare === "removed-jobs",
    checksOrderOfService: seed % 5 === 0,
    /** How much further apart its faults are than those of the chaos run. */
    pauseFactor: random.between(3, 12),
    maxmemory: random.pick([3, 4, 6]) * MiB,
    /** The part of a share, or of an actor's limit, that workloads ask for. */
    load: random.pick([0.2, 0.4, 1.5, 3]),
    env: {
      // The windows of tasks follow from this.
      HALFSYNC_MAX_BUFFERED_BYTES: `${random.pick([1, 2, 128]) * MiB}`,
      HALFSYNC_CONCURRENCY: `${random.pick([200, 20_000])}`,
    },
    stepMicros: random.between(10, 60),
    redisPath: pathOf(random.between(30, 200)),
    distantPath: pathOf(random.between(300, 2000)),
    clientPath: { latencyMicros: random.between(50, 2000), bytesPerMicro: 1, bufferBytes: random.pick([16, 64]) * KiB },
  };
}
