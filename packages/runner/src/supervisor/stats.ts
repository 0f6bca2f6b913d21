import type { Metrics, Reading } from "@halfsync/host";
import { Buckets } from "@halfsync/host/buckets";
import { LossCounter } from "@halfsync/host/loss-counter";
import type { Losses } from "@halfsync/status";
import { type CommitCounts, emptyCounts } from "../thread-messages.ts";
import { DeferredRuns } from "./deferred-runs.ts";

type Count = Exclude<keyof CommitCounts, "lost">;

/** What a process's callbacks have done since it started. */
export class RunnerStats {
  readonly callbackTime = new Buckets();
  readonly queueWait = new Buckets();
  readonly loopLag = new Buckets();
  leasesLost = 0;
  threadsReplaced = 0;
  readonly deferred = new DeferredRuns();
  readonly deferredOfActors = new DeferredRuns();
  /** By protocol; completions are under the empty name. */
  readonly #counts = new Map<string, CommitCounts>();
  readonly #lost = new Map<string, LossCounter>();

  count(protocol: string, counts: CommitCounts): void {
    const total = this.#counts.get(protocol) ?? emptyCounts();
    this.#counts.set(protocol, total);
    total.frames += counts.frames;
    total.completions += counts.completions;
    total.actorEvents += counts.actorEvents;
    total.discarded += counts.discarded;
    total.retries += counts.retries;
    total.parked += counts.parked;
    total.refusedBytes += counts.refusedBytes;
    if (!counts.lost) return;
    const counter = this.#lost.get(protocol) ?? new LossCounter();
    this.#lost.set(protocol, counter);
    for (const [connection, frames] of counts.lost) counter.add(frames, connection);
  }

  get losses(): Losses[] {
    return [...this.#counts]
      .filter(([protocol]) => protocol !== "")
      .map(([protocol, { frames }]) => {
        const { lost = 0, senders = 0 } = this.#lost.get(protocol) ?? {};
        return { protocol, stage: "callback", lost, passed: frames, senders };
      });
  }

  total(what: Count): number {
    return this.#counts.values().reduce((sum, counts) => sum + counts[what], 0);
  }

  expose(metrics: Metrics): void {
    const byProtocol = (name: string, what: Count, help: string) =>
      metrics.counter(name, help, ["protocol"], (): Reading => {
        const rows = [...this.#counts].filter(([protocol, counts]) => protocol !== "" || counts[what] > 0);
        // The protocols are not known until the app has loaded.
        return rows.length === 0 ? 0 : rows.map(([protocol, counts]) => [{ protocol }, counts[what]]);
      });
    byProtocol("frames_handled_total", "frames", "Frames whose callback succeeded and was committed.");
    byProtocol(
      "frames_discarded_total",
      "discarded",
      "Frames that came after their own close, or that onError dropped.",
    );
    byProtocol(
      "actor_events_handled_total",
      "actorEvents",
      "Posts, timers, settlements and requests to mailboxes that were handled and committed.",
    );
    byProtocol("retries_total", "retries", "Failed attempts that were followed by another.");
    byProtocol("events_parked_total", "parked", "Frames and other events that were parked.");
    byProtocol(
      "refused_bytes_total",
      "refusedBytes",
      "Undecodable input that was discarded because the parked store was full.",
    );
    metrics.counter("frames_lost_total", "Frames that failed, and were not parked.", ["protocol"], (): Reading => {
      const { losses } = this;
      return losses.length === 0 ? 0 : losses.map(({ protocol, lost }) => [{ protocol }, lost]);
    });
    metrics.counter("completions_handled_total", "Completions handled and committed.", [], () =>
      this.total("completions"),
    );
    metrics.counter("job_leases_lost_total", "Jobs given up because their lease ran out.", [], () => this.leasesLost);
    metrics.counter(
      "thread_deaths_total",
      "Callback threads that crashed or were stuck.",
      [],
      () => this.threadsReplaced,
    );
    metrics.histogram(
      "callback_loop_lag_seconds",
      "Lateness of a timer on the callback thread.",
      [],
      () => this.loopLag,
    );
    metrics.histogram("callback_duration_seconds", "Time of each attempt at a callback.", [], () => this.callbackTime);
    metrics.histogram(
      "queue_wait_seconds",
      "Time from a gateway's read to a worker's taking it, for the first event of each run.",
      [],
      () => this.queueWait,
    );
  }
}
