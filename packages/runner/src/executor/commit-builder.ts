import type { Commit, Growth, Home } from "@halfsync/broker";
import {
  type AddressedEffect,
  audienceOf,
  type BatchHeader,
  type Effect,
  type Entry,
  encodeActorOps,
  encodeEntry,
  type MessagesBuilder,
  type ProgressField,
  packRemoteEffects,
  type RunReport,
  reportOfNoRun,
} from "@halfsync/wire";
import type { ActorTurn } from "../actors/turn.ts";
import type { CommitDraft } from "../attempts/event-handler.ts";
import type { Ledger } from "../shares/ledger.ts";
import { emptyCounts } from "../thread-messages.ts";
import { isLargeCommit } from "./commit-size.ts";
import type { Stepper } from "./stepper.ts";

/** The thread's time that a commit accounts for. The gateway sizes batches by it. */
export interface Work {
  busyMs: number;
  units: number;
}

/** A run that a turn went through, with the header of its batch if it is a connection's. */
export interface TurnRun {
  stepper: Stepper;
  header: BatchHeader | undefined;
}

/** Reports that follow one another, and are on runs of one batch or of none. */
interface Section {
  header: BatchHeader | undefined;
  reports: RunReport<MessagesBuilder>[];
}

const isAddressed = (effect: Effect<MessagesBuilder>): effect is AddressedEffect<MessagesBuilder> => "to" in effect;

/** Builds one commit. Each gateway whose runs it reports on is a home: a batch has one, and the turns of actors any number. */
export class CommitBuilder {
  readonly #draft: CommitDraft = {
    counts: emptyCounts(),
    records: [],
    receipts: [],
    answers: [],
    parked: [],
    actorOps: [],
    tasks: [],
    stateBytes: 0,
    parkedBytes: 0,
    mayOverdraw: false,
  };
  readonly counts = this.#draft.counts;
  readonly #ledger: Ledger;
  readonly #protocol: string;
  readonly #isBacklog: boolean;
  readonly #homes: Home[] = [];
  readonly #sections: Section[] = [];
  /** The connections whose runs leave actors' inboxes, by batch. */
  readonly #leaving: { gateway: string; number: number; connections: number[] }[] = [];
  #actorBytes = 0;
  #wakeInMs = Infinity;

  constructor(ledger: Ledger, protocol: string, isBacklog: boolean) {
    this.#ledger = ledger;
    this.#protocol = protocol;
    this.#isBacklog = isBacklog;
  }

  /** Takes the reports of some runs of a batch. Its gateway gets an entry even if there are none. */
  addRuns(header: BatchHeader | undefined, steppers: Stepper[]): RunReport<MessagesBuilder>[] {
    const draft = this.#draft;
    const home = header?.gateway ? this.#homeOf(header.gateway) : undefined;
    const { stateBytes } = draft;
    if (home) draft.records = home.records;
    const reports = steppers.map((stepper) => stepper.report(draft));
    if (home) home.stateBytes += draft.stateBytes - stateBytes;
    this.#sections.push({ header, reports });
    return reports;
  }

  /** Takes all that a turn did. `now` is the broker's time. */
  addTurn({ actor, effects, growth }: ActorTurn, runs: TurnRun[], now: number): void {
    for (const { stepper, header } of runs) {
      const [report] = this.addRuns(header, [stepper]);
      // A replay has no batch, and its connection may have another run in an inbox.
      if (report?.isFinished && header && header.number !== 0) this.#noteLeaving(header, report.connection);
    }
    if (effects.length > 0) this.#sections.push({ header: undefined, reports: [reportOfNoRun(effects)] });
    for (const op of actor.ops) this.#draft.actorOps.push(op);
    this.#actorBytes += growth;
    this.#wakeInMs = Math.min(this.#wakeInMs, Math.max(0, actor.record.wakeAt - now));
  }

  /** The rest is the job's own: whether it ends, its progress, and the number of the batch that it is. */
  build(work: Work, isLast: boolean, progress: ProgressField[], batch = 0): Commit {
    const { receipts, binds, answers, parked, tasks, actorOps } = this.#draft;
    const homes = this.#homes;
    const addressed: AddressedEffect<MessagesBuilder>[] = [];
    let runs = 0;
    for (const { reports } of this.#sections) {
      runs += reports.length;
      for (const { effects } of reports) for (const effect of effects) if (isAddressed(effect)) addressed.push(effect);
    }
    for (const home of homes) home.entries = this.#entriesFor(home.gateway, work).map(encodeEntry);
    const gateways = homes.map(({ gateway }) => gateway);
    const remote = packRemoteEffects(addressed, receipts, gateways, binds);
    let bytes = remote.entry.length;
    for (const { entries } of homes) bytes = Math.max(bytes, entries.reduce(addLength, 0));

    const isLarge = isLargeCommit(bytes, runs, this.#isBacklog);
    const commit: Commit = { isLast, isLarge, progress, batch, homes, remote, answers, parked, growth: this.#growth() };
    if (tasks.length > 0) commit.tasks = tasks;
    for (const { gateway, number, connections } of this.#leaving) {
      actorOps.push(["runs", gateway, connections.join(" "), number, -connections.length]);
    }
    if (actorOps.length > 0) {
      commit.actors = { ops: encodeActorOps(actorOps), isBacklog: this.#isBacklog, wakeInMs: this.#wakeInMs };
    }
    return commit;
  }

  #homeOf(gateway: string): Home {
    for (const home of this.#homes) if (home.gateway === gateway) return home;
    const home = { gateway, entries: [], records: [], stateBytes: 0 };
    this.#homes.push(home);
    return home;
  }

  #noteLeaving({ gateway, number }: BatchHeader, connection: number): void {
    const batch = this.#leaving.findLast((each) => each.number === number && each.gateway === gateway);
    if (batch) batch.connections.push(connection);
    else this.#leaving.push({ gateway, number, connections: [connection] });
  }

  /** All that concerns a gateway, in the order that it happened. An entry reports on one batch, so each change of batch begins another. */
  #entriesFor(gateway: string, work: Work): Entry<MessagesBuilder>[] {
    const first = this.#sections.find(({ header }) => header?.gateway === gateway)?.header?.number ?? 0;
    let entry: Entry<MessagesBuilder> = { batch: first, ...work, runs: [] };
    const entries = [entry];
    for (const { header, reports } of this.#sections) {
      if (header?.gateway !== gateway) {
        for (const report of reports) {
          const effects = report.effects.filter((effect) => concerns(effect, gateway));
          if (effects.length > 0) entry.runs.push(reportOfNoRun(effects));
        }
        continue;
      }
      if (header.number !== entry.batch) {
        entry = { batch: header.number, busyMs: 0, units: 0, runs: [] };
        entries.push(entry);
      }
      for (const report of reports) entry.runs.push(report);
    }
    return entries;
  }

  /** Actors count their own growth, through their ops. Here it only has the broker check the share for it too. */
  #growth(): Growth[] {
    const { stateBytes, parkedBytes, mayOverdraw } = this.#draft;
    const growth: Growth[] = [];
    if (stateBytes !== 0 || this.#actorBytes > 0) {
      const checked = this.#ledger.growth("state", this.#protocol, stateBytes + this.#actorBytes, mayOverdraw);
      growth.push({ ...checked, bytes: stateBytes });
    }
    if (parkedBytes !== 0) growth.push(this.#ledger.growth("parked", this.#protocol, parkedBytes, mayOverdraw));
    return growth;
  }
}

function concerns(effect: Effect<MessagesBuilder>, gateway: string): boolean {
  if (!isAddressed(effect)) return false;
  const audience = audienceOf(effect.to);
  return audience === "all" || audience.includes(gateway);
}

const addLength = (sum: number, { length }: Uint8Array) => sum + length;
