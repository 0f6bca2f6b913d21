import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Both semi-spaces together. */
const YOUNG_BYTES = 2 ** 25;
const CHECK_MS = 100;

/** Some of V8's defaults suit this server badly. The command line is not ours, so they are set from here. */
export function tuneV8(): void {
  // Much of the hot path runs once for a whole batch, and would take minutes to earn its optimisation.
  setFlagsFromString("--invocation-count-for-maglev=50");
  setFlagsFromString("--invocation-count-for-turbofan=600");

  // In Node 24 each 64 MiB of buffers, however short-lived, starts a full collection. This lifts that rule.
  if (process.versions.v8.startsWith("13.")) setFlagsFromString("--external-memory-accounted-in-global-limit");
  // Buffers then count toward the heap's limit, which a small heap that moves many bytes would reach all the time.
  setFlagsFromString("--heap-growing-percent=200");

  // A wave of new connections, whose objects all survive, grows the young generation to 128 MiB: more than the
  // connections themselves take. Its limit is fixed by now, but its rate of growth is not.
  let growth = 2;
  const check = () => {
    const young = getHeapSpaceStatistics().find((space) => space.space_name === "new_space");
    const wanted = young && young.space_size >= YOUNG_BYTES ? 1 : 2;
    if (wanted !== growth) setFlagsFromString(`--semi-space-growth-factor=${wanted}`);
    growth = wanted;
  };
  setInterval(check, CHECK_MS).unref();
}
