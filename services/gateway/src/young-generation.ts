import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Both semi-spaces together. */
const ENOUGH_BYTES = 2 ** 25;
const CHECK_MS = 100;

/**
 * V8 takes a wave of new connections, whose objects all survive, for a reason to grow the young generation to 128 MiB.
 * That is more than the connections themselves take, and makes nothing faster. Its limit can be set only on the command
 * line, which is not ours, but its rate of growth can be set at any time.
 */
export function capYoungGeneration(): void {
  let growth = 2;
  const check = () => {
    const young = getHeapSpaceStatistics().find((space) => space.space_name === "new_space");
    const wanted = young && young.space_size >= ENOUGH_BYTES ? 1 : 2;
    if (wanted !== growth) setFlagsFromString(`--semi-space-growth-factor=${wanted}`);
    growth = wanted;
  };
  setInterval(check, CHECK_MS).unref();
}
