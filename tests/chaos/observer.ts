/** A connection on a gateway that no fault touches. Callbacks send it what they saw, so it receives what was committed. */
export const OBSERVER = { protocol: "observer", user: "observer" };

/** The machine's monotonic clock, in microseconds, which all processes share. */
export const now = () => Number(process.hrtime.bigint() / 1000n);
