import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Both semi-spaces together. */
const YOUNG_BYTES = 2 ** 25;
const CHECK_MS = 100;

/** Two of V8's defaults suit a server of many sockets badly. The command line is not ours, so they are set from here. */
export function tuneHeap(): void {
  // In Node 24 each 64 MiB of buffers, however short-lived, starts a full collection. This leaves them to minor ones.
  if (process.versions.v8.startsWith("13.")) setFlagsFromString("--external-memory-accounted-in-global-limit");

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
