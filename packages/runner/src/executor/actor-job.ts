import { finishedField } from "@halfsync/wire";
import type { ActorTurn, Step, StepEnd, TurnTools } from "../actors/turn.ts";
import type { Deferred } from "../thread-messages.ts";
import { CommitBuilder, type TurnRun, type Work } from "./commit-builder.ts";
import { choose } from "./commit-size.ts";
import { type JobOwner, OpenJob } from "./open-job.ts";
import type { Stepper } from "./stepper.ts";
import { type TurnRules, TurnStepper } from "./turn-stepper.ts";

/** A turn begins no more events once its callbacks have taken this long, or its job has had the thread for that long. */
const TURN_MS = 10;
const JOB_MS = 50;

export interface ActorJobContents {
  queue: string;
  tools: TurnTools;
  /** One byte for each actor that the job names: 1 once it has had its turn. */
  finished: Uint8Array;
  turns: [index: number, ActorTurn][];
  blameFor: TurnRules["blameFor"];
}

interface OpenTurn {
  index: number;
  turn: ActorTurn;
  runs: TurnRun[];
  /** Roughly how much it adds to a commit, and how much of that is the actor's own and not its runs'. */
  unreportedBytes: number;
  actorBytes: number;
  steps: Generator<Step, void, StepEnd>;
  spentMs: number;
  deferred: Deferred[];
}

/** A job of actors. Their turns go side by side, the runs of each one after another, and each is released at its own commit. */
export class ActorJob extends OpenJob {
  readonly #contents: ActorJobContents;
  readonly #running = new Map<Stepper, OpenTurn>();
  readonly #rules: TurnRules;
  #ended: OpenTurn[] = [];
  #endedBytes = 0;

  constructor(owner: JobOwner, id: number, contents: ActorJobContents) {
    super(owner, id, {
      queue: contents.queue,
      protocol: contents.tools.protocolName,
      isBacklog: contents.tools.isBacklog,
    });
    this.#contents = contents;
    this.#rules = { tools: contents.tools, blameFor: contents.blameFor, isOver: (stepper) => this.#isOver(stepper) };
    this.countRuns(contents.turns.length);
    for (const [index, turn] of contents.turns) {
      const open = {
        index,
        turn,
        steps: turn.steps(),
        runs: [],
        deferred: [],
        spentMs: 0,
        unreportedBytes: 0,
        actorBytes: 0,
      };
      this.#go(open, open.steps.next());
    }
  }

  /** Only what a commit can take counts. A turn that holds much ends by itself. */
  get isBacklogged(): boolean {
    return this.#endedBytes > this.owner.ledger.commitBytes;
  }

  startable(): Iterable<Stepper> {
    return this.#running.keys();
  }

  onChanged(): void {}

  onFinished(stepper: TurnStepper): void {
    const open = this.#running.get(stepper) as OpenTurn;
    const end = { isOver: this.#isOver(stepper), retry: stepper.retry };
    if (end.retry) open.deferred.push({ runs: 1, waitMs: end.retry.waitMs });
    this.#running.delete(stepper);
    open.spentMs += stepper.spentMs;
    open.unreportedBytes += stepper.unreportedBytes;
    const next = this.#go(open, open.steps.next(end));
    if (next) this.onReady(next);
  }

  protected get steppers(): Iterable<Stepper> {
    return this.#running.keys();
  }

  protected get hasUncommitted(): boolean {
    return this.#ended.length > 0;
  }

  protected buildCommit(work: Work) {
    const { tools, finished } = this.#contents;
    const [chosen, later] = choose(this.#ended, this.owner.ledger);
    this.#ended = later;
    const builder = new CommitBuilder(this.owner.ledger, tools.protocolName, tools.isBacklog);
    const now = tools.now();
    for (const { index, turn, runs, unreportedBytes, actorBytes } of chosen) {
      builder.addTurn(turn, runs, now);
      finished[index] = 1;
      this.#endedBytes -= unreportedBytes;
      this.countUncommitted(-actorBytes);
    }
    const isLast = later.length + this.#running.size === 0;
    const deferred = chosen.flatMap((open) => open.deferred);
    const commit = builder.build(work, isLast, isLast ? [] : [finishedField(finished)]);
    return { commit, counts: builder.counts, deferred: deferred.length > 0 ? deferred : undefined };
  }

  /** Begins the turn's next run, or notes that the turn has ended. */
  #go(open: OpenTurn, next: IteratorResult<Step, void>): Stepper | undefined {
    if (next.done) return void this.#end(open);
    const stepper = new TurnStepper(this, next.value, this.#rules);
    open.runs.push({ stepper, header: next.value.header });
    this.#running.set(stepper, open);
    return stepper;
  }

  #end(open: OpenTurn): void {
    for (const [, , bytes] of open.turn.actor.ops) open.actorBytes += bytes.length;
    for (const effect of open.turn.effects) if ("messages" in effect) open.actorBytes += effect.messages.size;
    open.unreportedBytes += open.actorBytes;
    this.countUncommitted(open.actorBytes);
    this.#endedBytes += open.unreportedBytes;
    this.countRuns(-1);
    if (this.#ended.push(open) === 1) this.owner.onChanged(this);
  }

  #isOver(stepper: TurnStepper): boolean {
    const spentMs = (this.#running.get(stepper)?.spentMs ?? 0) + stepper.spentMs;
    return spentMs >= TURN_MS || this.totalMs >= JOB_MS || this.uncommittedBytes > this.owner.ledger.commitBytes;
  }
}
