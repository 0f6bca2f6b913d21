import { LOSS_WINDOW_MS, type Losses } from "@halfsync/status";

/** Turns a process's losses since its start into those of the last `LOSS_WINDOW_MS`. */
export class RecentLosses {
  /** Oldest first. The first is the last one from before the window. */
  readonly #readings: { at: number; totals: Losses[] }[] = [{ at: 0, totals: [] }];

  update(totals: Losses[], now: number): Losses[] {
    const readings = this.#readings;
    readings.push({ at: now, totals });
    while (readings[1] && now - readings[1].at >= LOSS_WINDOW_MS) readings.shift();
    return totals
      .map(({ protocol, stage, lost, passed, senders }) => {
        const before = readings[0]?.totals.find((each) => each.protocol === protocol && each.stage === stage);
        return {
          protocol,
          stage,
          lost: lost - (before?.lost ?? 0),
          passed: passed - (before?.passed ?? 0),
          senders: senders - (before?.senders ?? 0),
        };
      })
      .filter(({ lost, passed }) => lost + passed > 0);
  }
}
