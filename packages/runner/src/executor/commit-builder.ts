import type { Commit, Deferral } from "@halfsync/broker";
import {
  type BatchHeader,
  checkpointField,
  encodeActorOps,
  encodeEntry,
  finishedField,
  NO_BYTES,
  type ProgressField,
  packRemoteEffects,
} from "@halfsync/wire";
import type { Ledger } from "../shares/ledger.ts";
import type { CommitCounts } from "../thread-messages.ts";
import { choose, growthOf, isLargeCommit, newDraft, type Work } from "./commit-parts.ts";
import type { Stepper } from "./stepper.ts";

/** A job as it was taken. */
export interface JobShape {
  header: BatchHeader;
  /** One byte for each run: 1 once it is finished. */
  finished: Uint8Array;
  /** The runs belong to one connection, and so go one after another. */
  isSerial: boolean;
  isBacklog: boolean;
  /** The thread has died with this job before, so its next worker must know. */
  crash: ProgressField[];
  /** The payload of a job that holds only what is left of these runs, or undefined if that is all that it holds now. */
  repack(runs: number[]): Uint8Array | undefined;
}

/** Gathers what one job's runs have done into commits of bounded size. */
export class CommitBuilder {
  readonly #job: JobShape;
  readonly #ledger: Ledger;
  /** The runs that have something to report, in the order that they came to. */
  #changed: Stepper[] = [];

  constructor(job: JobShape, ledger: Ledger) {
    this.#job = job;
    this.#ledger = ledger;
  }

  get isEmpty(): boolean {
    return this.#changed.length === 0;
  }

  add(stepper: Stepper): void {
    this.#changed.push(stepper);
  }

  /** If `mayDefer`, all the unfinished runs wait for a retry, and the job leaves with them once all is reported. */
  take(work: Work, unfinished: ReadonlySet<Stepper>, mayDefer: boolean): { commit: Commit; counts: CommitCounts } {
    const { gateway, number: batch, protocol } = this.#job.header;
    const [chosen, later] = choose(this.#changed, this.#ledger, this.#job.isSerial);
    this.#changed = later;
    const draft = newDraft();
    const runs = chosen.map((stepper) => stepper.report(draft));
    const addressed = runs.flatMap((run) => run.effects).filter((effect) => "to" in effect);
    const entry = gateway ? encodeEntry({ batch, ...work, runs }) : NO_BYTES;
    const remote = packRemoteEffects(addressed, draft.receipts, [gateway], draft.binds);
    const bytes = Math.max(entry.length, remote.entry.length);
    const isLast = this.isEmpty && (unfinished.size === 0 || mayDefer);
    const commit: Commit = {
      isLast,
      isLarge: isLargeCommit(bytes, runs.length, this.#job.isBacklog),
      progress: isLast ? [] : this.#progressOf(chosen),
      gateway,
      batch,
      entry,
      records: draft.records,
      remote,
      answers: draft.answers,
      parked: draft.parked,
      growth: growthOf(draft, this.#ledger, protocol),
    };
    if (draft.tasks.length > 0) commit.tasks = draft.tasks;
    if (draft.actorOps.length > 0) {
      commit.actors = { ops: encodeActorOps(draft.actorOps), isBacklog: this.#job.isBacklog, wakeInMs: Infinity };
    }
    if (isLast && unfinished.size > 0) Object.assign(commit, this.#deferralOf([...unfinished]));
    return { commit, counts: draft.counts };
  }

  #progressOf(chosen: Stepper[]): ProgressField[] {
    const { finished } = this.#job;
    const fields: ProgressField[] = [];
    for (const stepper of chosen) {
      if (stepper.handler.isFinished) finished[stepper.index] = 1;
      else fields.push(checkpointField(stepper.index, stepper.checkpoint()));
    }
    return fields.length === chosen.length ? fields : [...fields, finishedField(finished)];
  }

  #deferralOf(steppers: Stepper[]): { deferral: Deferral; progress: ProgressField[] } {
    const payload = this.#job.repack(steppers.map(({ index }) => index));
    // Only the first run of a serial job has begun.
    const started = this.#job.isSerial ? steppers.slice(0, 1) : steppers;
    const checkpoints = started.map((stepper) => ({ ...stepper.checkpoint(), resplit: [] }));
    const delayMs = checkpoints.reduce((least, { waitMs }) => Math.min(least, waitMs), Infinity);
    const progress = checkpoints.map((checkpoint, index) => checkpointField(index, checkpoint));
    return { deferral: { delayMs, payload }, progress: [...progress, ...this.#job.crash] };
  }
}
