import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from "node:v8";

/** Both semi-spaces together. */
const YOUNG_BYTES = 2 ** 25;
/** How much garbage a small heap may gather between full collections. */
const HEADROOM_BYTES = 160 * 2 ** 20;
const CHECK_MS = 100;
const BUSY_SHARE = 0.2;

/** The process's CPU time at each of the last checks. */
const recentWorkMs: number[] = Array(10).fill(0);

/** Some of V8's defaults suit this server badly. The command line is not ours, so they are set from here. */
export function tuneV8(): void {
  // Much of the hot path runs once for a whole batch, and would take minutes to earn its optimisation.
  setFlagsFromString("--invocation-count-for-maglev=50");
  setFlagsFromString("--invocation-count-for-turbofan=600");

  // In Node 24 each 64 MiB of buffers, however short-lived, starts a full collection. This counts them as heap instead.
  if (process.versions.v8.startsWith("13.")) setFlagsFromString("--external-memory-accounted-in-global-limit");

  // For threads that start later. Their young generation would begin at 1 MiB, which one batch fills.
  setFlagsFromString("--min-semi-space-size=8");

  keepSet("semi-space-growth-factor", youngGrowth);
  keepSet("heap-growing-percent", oldGrowth);
}

/**
 * A wave of new connections, whose objects all survive, grows the young generation to 128 MiB: more than the
 * connections themselves take. Its limit is fixed by now, but its rate of growth is not.
 */
function youngGrowth(): number {
  const young = getHeapSpaceStatistics().find((space) => space.space_name === "new_space");
  return young && young.space_size >= YOUNG_BYTES ? 1 : 2;
}

/**
 * A small heap that moves many bytes would be collected in full all the time, so it may grow further.
 * One that is large, or has time to spare, gets 0, which leaves the choice to V8.
 */
function oldGrowth(): number {
  const { user, system } = process.cpuUsage();
  const workedMs = (user + system) / 1000;
  recentWorkMs.push(workedMs);
  if (workedMs - (recentWorkMs.shift() as number) < BUSY_SHARE * CHECK_MS * recentWorkMs.length) return 0;
  const { used_heap_size, external_memory } = getHeapStatistics();
  const halves = Math.floor((2 * HEADROOM_BYTES) / (used_heap_size + external_memory));
  return 50 * Math.min(halves, 4);
}

function keepSet(flag: string, choose: () => number): void {
  let current: number | undefined;
  const check = () => {
    const wanted = choose();
    if (wanted !== current) setFlagsFromString(`--${flag}=${wanted}`);
    current = wanted;
  };
  setInterval(check, CHECK_MS).unref();
}
