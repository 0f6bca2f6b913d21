import type { Commit, Home } from "@halfsync/broker";
import {
  type AddressedEffect,
  audienceOf,
  type BatchHeader,
  type Effect,
  type Entry,
  encodeActorOps,
  encodeEntry,
  type MessagesBuilder,
  NO_BYTES,
  type ProgressField,
  packRemoteEffects,
  type RunReport,
  reportOfNoRun,
} from "@halfsync/wire";
import type { ActorTurn, TurnTools } from "../actors/turn.ts";
import type { CommitDraft } from "../attempts/event-handler.ts";
import type { CommitCounts } from "../thread-messages.ts";
import { growthOf, isLargeCommit, newDraft, type Work } from "./commit-parts.ts";
import type { Stepper } from "./stepper.ts";

/** A turn, with the runs that it went through. */
export interface EndedTurn {
  turn: ActorTurn;
  runs: { stepper: Stepper; header: BatchHeader | undefined }[];
  /** Roughly how much it adds to a commit, and how much of that is the actor's own and not its runs'. */
  unreportedBytes: number;
  actorBytes: number;
}

/** A report, with the header of its batch if it is a connection's. */
interface Reported {
  header: BatchHeader | undefined;
  report: RunReport<MessagesBuilder>;
}

/** A gateway's part of the commit, while it is gathered. */
interface HomeDraft extends Omit<Home, "entries"> {
  /** Its connections whose runs have finished, by batch. */
  finished: Map<number, number[]>;
}

const isAddressed = (effect: Effect<MessagesBuilder>): effect is AddressedEffect<MessagesBuilder> => "to" in effect;

/** One commit for the turns of several actors, whose runs may come from any batches of any gateways. */
export function actorCommit(
  turns: EndedTurn[],
  tools: TurnTools,
  work: Work,
  isLast: boolean,
  progress: ProgressField[],
): { commit: Commit; counts: CommitCounts } {
  const draft = newDraft();
  const ops = draft.actorOps;
  const drafts = new Map<string, HomeDraft>();
  const reported: Reported[] = [];
  let [actorBytes, wakeAt] = [0, Infinity];
  for (const { turn, runs } of turns) {
    for (const { stepper, header } of runs) {
      reported.push({ header, report: header ? reportAtHome(stepper, header, draft, drafts) : stepper.report(draft) });
    }
    if (turn.effects.length > 0) reported.push({ header: undefined, report: reportOfNoRun(turn.effects) });
    for (const op of turn.actor.ops) ops.push(op);
    actorBytes += turn.growth;
    wakeAt = Math.min(wakeAt, turn.actor.record.wakeAt);
  }

  const homes: Home[] = [];
  let bytes = 0;
  for (const { finished, ...home } of drafts.values()) {
    for (const [batch, runs] of finished) ops.push(["runs", home.gateway, runs.join(" "), batch, -runs.length]);
    const entries = entriesFor(home.gateway, reported, work).map(encodeEntry);
    homes.push({ ...home, entries });
    bytes = Math.max(
      bytes,
      entries.reduce((sum, entry) => sum + entry.length, 0),
    );
  }
  const addressed: AddressedEffect<MessagesBuilder>[] = [];
  for (const { report } of reported)
    for (const effect of report.effects) if (isAddressed(effect)) addressed.push(effect);
  const remote = packRemoteEffects(addressed, draft.receipts, [...drafts.keys()], draft.binds);
  const commit: Commit = {
    isLast,
    isLarge: isLargeCommit(Math.max(bytes, remote.entry.length), reported.length, tools.isBacklog),
    progress,
    gateway: "",
    batch: 0,
    entry: NO_BYTES,
    records: [],
    homes,
    tasks: draft.tasks,
    remote,
    answers: draft.answers,
    parked: draft.parked,
    growth: growthOf(draft, tools.ledger, tools.protocolName, actorBytes),
    actors: { ops: encodeActorOps(ops), isBacklog: tools.isBacklog, wakeInMs: Math.max(0, wakeAt - tools.now()) },
  };
  return { commit, counts: draft.counts };
}

/** Takes a connection's report, and moves its session record from the draft to its gateway's part. */
function reportAtHome(
  stepper: Stepper,
  { gateway, number }: BatchHeader,
  draft: CommitDraft,
  drafts: Map<string, HomeDraft>,
) {
  let home = drafts.get(gateway);
  if (!home) {
    home = { gateway, records: [], stateBytes: 0, finished: new Map() };
    drafts.set(gateway, home);
  }
  const before = draft.stateBytes;
  const report = stepper.report(draft);
  const record = draft.records.pop();
  if (record) home.records.push(record);
  home.stateBytes += draft.stateBytes - before;
  // A replay has no batch, and its connection may have another run in an inbox.
  if (!report.isFinished || number === 0) return report;
  const finished = home.finished.get(number);
  if (finished) finished.push(report.connection);
  else home.finished.set(number, [report.connection]);
  return report;
}

/** All that concerns a gateway, in the order that it happened. An entry reports on one batch, so each change of batch begins another. */
function entriesFor(gateway: string, reported: Reported[], work: Work): Entry<MessagesBuilder>[] {
  const concerns = (effect: Effect<MessagesBuilder>) => {
    const audience = isAddressed(effect) ? audienceOf(effect.to) : [];
    return audience === "all" || audience.includes(gateway);
  };
  const first = reported.find(({ header }) => header?.gateway === gateway)?.header?.number ?? 0;
  let entry: Entry<MessagesBuilder> = { batch: first, ...work, runs: [] };
  const entries = [entry];
  for (const { header, report } of reported) {
    if (header?.gateway !== gateway) {
      const effects = report.effects.filter(concerns);
      if (effects.length > 0) entry.runs.push(reportOfNoRun(effects));
      continue;
    }
    if (header.number !== entry.batch) {
      entry = { batch: header.number, busyMs: 0, units: 0, runs: [] };
      entries.push(entry);
    }
    entry.runs.push(report);
  }
  return entries;
}
