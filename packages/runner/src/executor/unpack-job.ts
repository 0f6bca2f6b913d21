import { actorOf, protocolOf } from "@halfsync/app";
import type { JobData } from "@halfsync/broker";
import type { Buckets } from "@halfsync/host/buckets";
import { Mutex } from "@halfsync/host/mutex";
import {
  asBuffer,
  COMPLETION_QUEUE,
  crashField,
  decodeBatch,
  decodeTaskStart,
  decodeTurnInputs,
  encodeBatch,
  isPatch,
  NO_BYTES,
  protocolOfQueue,
  readProgress,
} from "@halfsync/wire";
import { withActorsOf } from "../actors/stand-in.ts";
import { ActorTurn, type TurnTools } from "../actors/turn.ts";
import type { ThreadTools } from "../attempts/thread-tools.ts";
import { CompletionEvent } from "../events/completion-event.ts";
import { ConnectionEvents } from "../events/connection-events.ts";
import { ReturnedRun } from "../events/returned-run.ts";
import { CrashBlame } from "../recovery/crash-blame.ts";
import { TaskRun } from "../tasks/task-run.ts";
import type { ActorJobContents } from "./actor-job.ts";
import type { JobContents } from "./batch-job.ts";
import { CompletionStepper } from "./completion-stepper.ts";
import { Stepper, type StepperOptions } from "./stepper.ts";

/** One stall is a worker that was killed. After more, each event is put on record while it holds the thread. */
const STALLS_BEFORE_BLAME = 2;

const LARGE_SESSION_BYTES = 2 ** 10;

const newStepper: JobContents["stepperFor"] = (job, handler, options) => new Stepper(job, handler, options);

/** Unpacks jobs into their runs: one for each connection of a batch, one for each completion, or a turn for each actor. */
export class JobUnpacker {
  readonly #tools: ThreadTools;
  readonly #queueWait: Buckets;
  /** Completions are attempted one at a time. */
  readonly #completions = new Mutex();

  constructor(tools: ThreadTools, queueWait: Buckets) {
    this.#tools = tools;
    this.#queueWait = queueWait;
  }

  unpack(data: JobData): JobContents {
    return data.queue === COMPLETION_QUEUE ? this.#unpackCompletions(data) : this.#unpackBatch(data);
  }

  unpackActors(data: JobData): ActorJobContents {
    const { clock } = this.#tools;
    const { queue, isBacklog, level, clockOffsetMs, worker = "" } = data;
    const protocolName = protocolOfQueue(queue) as string;
    const app = withActorsOf(this.#tools.app, protocolName);
    const inputs = decodeTurnInputs(asBuffer(data.payload));
    const { shape, isolatesCrashes, blameFor } = progressOf(data, inputs.length);
    const tools: TurnTools = {
      ...this.#tools,
      ...{ app, worker, protocolName, isolatesCrashes, isBacklog, level },
      protocol: protocolOf(app, protocolName),
      definition: actorOf(app, protocolName),
      queueWait: this.#queueWait,
      now: () => clock.now() + clockOffsetMs,
    };
    const turns: ActorJobContents["turns"] = [];
    for (const [index, input] of inputs.entries())
      if (!shape.finished[index]) turns.push([index, new ActorTurn(tools, input)]);
    return { queue, tools, finished: shape.finished, turns, blameFor };
  }

  unpackTask(data: JobData): JobContents & { task: TaskRun } {
    const start = decodeTaskStart(asBuffer(data.payload));
    const { shape, optionsOf } = progressOf(data, 1);
    const options = optionsOf(0, 0);
    const task = new TaskRun(
      this.#tools,
      start,
      options.checkpoint?.session ?? start.progress,
      data.credit ?? 0,
      data.isReplay,
    );
    const header = { gateway: start.gateway, number: 0, protocol: start.protocol };
    return { ...shape, header, runs: [[task, options]], stepperFor: newStepper, repack: () => undefined, task };
  }

  #unpackCompletions(data: JobData): JobContents {
    const lines = asBuffer(data.payload).toString().split("\n");
    const { shape, optionsOf } = progressOf(data, lines.length);
    const runs: JobContents["runs"] = [];
    for (const [index, line] of lines.entries()) {
      if (shape.finished[index]) continue;
      runs.push([new CompletionEvent(this.#tools, line, data.isReplay), optionsOf(index, 0)]);
    }
    const repack = (left: number[]) =>
      left.length === lines.length ? undefined : Buffer.from(left.map((index) => lines[index]).join("\n"));
    const stepperFor: JobContents["stepperFor"] = (...run) => new CompletionStepper(...run, this.#completions);
    return { ...shape, header: { gateway: "", number: 0, protocol: "" }, runs, stepperFor, repack };
  }

  #unpackBatch(data: JobData): JobContents {
    const { app, clock, log, ledger, serials } = this.#tools;
    const { runs: stored, ...header } = decodeBatch(asBuffer(data.payload));
    const { shape, optionsOf, isolatesCrashes } = progressOf(data, stored.length);
    const protocol = protocolOf(app, header.protocol);
    const replay = data.isReplay ? { hasFailed: false } : undefined;
    const { isBacklog, notes, level, bases } = data;
    const batch = {
      app,
      clock,
      log,
      ledger,
      serials,
      header,
      protocol,
      isolatesCrashes,
      isBacklog,
      notes,
      bases,
      level,
      replay,
    };
    const now = clock.now();
    const handlers: ConnectionEvents[] = [];
    const runs: JobContents["runs"] = [];
    for (const [index, run] of stored.entries()) {
      if (shape.finished[index]) continue;
      const options = optionsOf(index, run.first);
      const { reached = run.first, session = run.session } = options.checkpoint ?? {};
      if (isPatch(session) && !bases?.has(run.connection)) {
        // It has no attempt to wait for, or to be blamed for.
        runs.push([
          new ReturnedRun(batch, run.connection, reached, session),
          { index, first: run.first, delayedMs: 0 },
        ]);
        continue;
      }
      handlers[index] = new ConnectionEvents(batch, run, options.checkpoint);
      runs.push([handlers[index], options]);
      if (!replay && !options.checkpoint) this.#queueWait.observe(now - (run.segments[0]?.at ?? now));
    }
    const repack = (left: number[]) => {
      const isSame = (index: number) => {
        const [handler, run] = [handlers[index], stored[index]];
        return (
          run &&
          handler?.reached === run.first &&
          handler.resplit.length === 0 &&
          run.session.length < LARGE_SESSION_BYTES
        );
      };
      if (left.length === stored.length && left.every(isSame)) return undefined;
      // A run that has begun has its session in its checkpoint, so that is not stored twice.
      const rest = left.flatMap((index) => handlers[index]?.rest ?? []);
      return encodeBatch({
        ...header,
        hasPatches: bases !== undefined,
        runs: rest.map((run, at) => (replay && at > 0 ? run : { ...run, session: NO_BYTES })),
      });
    };
    return { ...shape, header, runs, stepperFor: newStepper, repack };
  }
}

function progressOf({ queue, progress, stalls, suspects, isReplay, isBacklog, delayedMs }: JobData, runs: number) {
  const { finished, checkpoints, crash } = readProgress(runs, progress);
  const isolatesCrashes = stalls >= STALLS_BEFORE_BLAME || crash !== undefined;
  const blame = (run: number, crashes: number) =>
    new CrashBlame(suspects, crashes, crash?.culprit?.run === run ? crash.culprit : undefined);
  const blameFor = isolatesCrashes ? blame : undefined;
  const optionsOf = (index: number, first: number): StepperOptions => {
    const checkpoint = checkpoints.get(index);
    const blame = blameFor?.(index, checkpoint?.crashes ?? 0);
    return { index, first, checkpoint, delayedMs, blame };
  };
  // A deferral renumbers the runs, so it keeps the crash and forgets which run's it was.
  const shape = { queue, finished, isSerial: isReplay, isBacklog, crash: crash ? [crashField(undefined)] : [] };
  return { shape, optionsOf, isolatesCrashes, blameFor };
}
