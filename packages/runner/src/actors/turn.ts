import { NO_NOTES } from "@halfsync/broker";
import type { Buckets } from "@halfsync/host/buckets";
import {
  type ActorEvent,
  type ActorOp,
  actorEvent,
  type Batch,
  type BatchHeader,
  decodeItem,
  decodeMail,
  type Effect,
  type Item,
  isControl,
  MessagesBuilder,
  MOST_HOPS,
  type Replay,
  type Retry,
  type Run,
  runsItem,
  TRANSPORTS,
  type TurnInput,
  unstamp,
  wakeItem,
  weightOf,
} from "@halfsync/wire";
import type { EventHandler } from "../attempts/event-handler.ts";
import { ConnectionEvents } from "../events/connection-events.ts";
import type { OpenBatch } from "../events/open-batch.ts";
import { beginClearing, clearingFor, resumeClearing } from "./clearing.ts";
import { CONTROLS } from "./control.ts";
import { type ActorTools, OpenActor, runSource } from "./open-actor.ts";
import { OwnEvent, type Place } from "./own-event.ts";
import { lookForRoom } from "./room-wait.ts";

const DEADLOCKED = "The actor's posts waited for room that only they could free. Have onMessage post less.";

/** What the turns of one job have in common. */
export interface TurnTools extends ActorTools, Omit<OpenBatch, "header" | "replay" | "actor" | "notes"> {
  readonly queueWait: Buckets;
  /** The name that the broker knows this worker by. */
  readonly worker: string;
}

/** A run that the turn wants stepped through, with the header of its batch if it is a connection's. */
export interface Step {
  handler: EventHandler;
  header: BatchHeader | undefined;
  retry: Retry | undefined;
}

/** How a step ended: with a retry if its current event must wait for one. */
export interface StepEnd {
  retry: Retry | undefined;
  /** The turn has had its time, and should begin nothing more. */
  isOver: boolean;
}

type Steps = Generator<Step, void, StepEnd>;

/** An entry of a source's list. */
interface Entry {
  at: number;
  item: Item;
  bytes: number;
  weight: number;
}

/**
 * One turn of an actor: it goes through the head of the inbox, one run at a time, and ends in one commit.
 * What has to wait, for a retry or a hand-over, is held under its source, so that the actor's other sources go on.
 */
export class ActorTurn {
  readonly actor: OpenActor;
  /** What the turn itself asks of gateways, once it has ended: closes of replaced connections, and deliveries. */
  readonly effects: Effect<MessagesBuilder>[] = [];
  /** By how much the actor's storage grows. */
  growth = 0;
  readonly #tools: TurnTools;
  readonly #items: { item: Item; bytes: number; entries: Entry[] }[];
  readonly #ops: ActorOp[];
  #putBack: Buffer | undefined;
  #isOver = false;
  /** Retries are due, which must not crowd the quiet line. */
  #hasResumed = false;
  /** The worker that one of them failed on, which leaves the next turn to the others. */
  #failedBy: string | undefined;

  /** It throws if the input is of a later release. */
  constructor(tools: TurnTools, input: TurnInput) {
    this.actor = new OpenActor(tools, input);
    this.#tools = tools;
    this.#ops = this.actor.ops;
    this.#ops.push(["select", tools.protocolName, input.name]);
    this.#items = input.items.map(({ blob, events }) => ({
      item: decodeItem(blob),
      bytes: blob.length,
      entries: events.map(readEntry),
    }));
  }

  *steps(): Steps {
    let [count, used] = [0, 0];
    for (const { item, bytes, entries } of this.#items) {
      if (this.#isOver) break;
      count++;
      used += bytes;
      if (item.kind === "runs") yield* this.#runs(item.batch, item.replay, undefined);
      else if (item.kind === "source") yield* this.#source(item.source, entries);
      else if (item.kind === "wake") yield* this.#wake(item.at);
      else if (item.kind === "event") this.#control(item.event, this.#tools.now());
    }
    // An actor that the job had no room to load is only named again.
    if (count > 0) this.growth = this.actor.finish((connection, blob) => this.#offer(connection, blob));
    const isBacklog =
      this.#hasResumed ||
      count < this.#items.length ||
      this.#putBack !== undefined ||
      this.#items.some(({ entries }) => entries.length > 2);
    const line = this.#failedBy ? "retry" : isBacklog ? "backlog" : "quiet";
    this.#ops.push(["take", line, this.#failedBy ?? "", count, used]);
    if (this.#putBack) this.#ops.push(["putBack", "", this.#putBack]);
  }

  *#step(
    handler: EventHandler,
    retry: Retry | undefined,
    header?: BatchHeader,
  ): Generator<Step, Retry | undefined, StepEnd> {
    const end = yield { handler, header, retry };
    this.#isOver = end.isOver;
    return end.retry;
  }

  /** The runs of a replay belong to one connection, and wait together. Any others are independent. */
  *#runs({ runs, ...header }: Batch, replay: Replay, firstRetry: Retry | undefined): Steps {
    const { actor } = this;
    // Only a run that was held up can have a note, and reading a large room's members is slow.
    const notes = firstRetry && !replay && runs[0] ? actor.members.notesOn(header, runs[0]) : NO_NOTES;
    const batch: OpenBatch = { ...this.#tools, header, replay, actor, notes };
    const takenAt = this.#tools.clock.now();
    const itemOf = (rest: Run[]) => runsItem({ ...header, runs: rest }, replay);
    for (const [index, run] of runs.entries()) {
      if (index > 0 && this.#isOver) {
        this.#putBack = itemOf(runs.slice(index));
        return;
      }
      const events = new ConnectionEvents(batch, run, undefined);
      if (this.#mustWait(events)) {
        this.#ops.push(["hold", runSource(events.id), itemOf([run])]);
        continue;
      }
      if (!replay && !firstRetry) this.#tools.queueWait.observe(takenAt - (run.segments[0]?.at ?? takenAt));
      const retry = yield* this.#step(events, index === 0 ? firstRetry : undefined, header);
      if (events.isFinished) continue;
      const rest = itemOf([events.rest, ...(replay ? runs.slice(index + 1) : [])]);
      const source = runSource(replay ? `${events.id}.${events.reached}` : events.id);
      this.#ops.push(retry ? ["hold", source, rest] : ["push", "", rest]);
      if (retry) actor.record.held.set(source, retry);
      if (replay) return;
    }
  }

  /** Takes in a connection whose `onAttach` is next. True if that has to wait for older connections. */
  #mustWait({ id, attaching, session }: ConnectionEvents): boolean {
    if (!attaching) return false;
    const answersOnly = TRANSPORTS[session.fields.transport].answersOnce;
    const { replaced, mustWait } = this.actor.admit(
      { at: attaching.at, connection: id, answersOnly },
      attaching.isExclusive,
    );
    const to = { protocol: this.#tools.protocolName, connections: replaced };
    if (replaced.length > 0) this.effects.push({ op: "kick", to, reason: "replaced" });
    return mustWait;
  }

  *#source(source: string, entries: Entry[]): Steps {
    const { held } = this.actor.record;
    let retry: Retry | undefined = held.get(source);
    held.delete(source);
    const used = { count: 0, bytes: 0, weights: new Map<number, number>() };
    let isHeld = false;
    for (const [index, { at, item, bytes, weight }] of entries.entries()) {
      if (index > 0 && this.#isOver) break;
      if (item.kind === "runs") yield* this.#runs(item.batch, item.replay, retry);
      retry =
        item.kind === "event" ? yield* this.#event(item.event, at, retry, () => entries.slice(index + 1)) : undefined;
      // A held run is alone in its list, and what is added there in this turn is held too.
      isHeld = retry !== undefined || item.kind === "runs";
      if (retry) break;
      used.count++;
      used.bytes += bytes;
      if (item.kind === "event") used.weights.set(item.event.hops, (used.weights.get(item.event.hops) ?? 0) + weight);
    }
    if (retry) held.set(source, retry);
    this.#ops.push([isHeld ? "takeAndHold" : "takeFrom", source, "", used.count, used.bytes]);
    for (const [hops, weight] of used.weights) this.#ops.push(["weigh", "", "", -weight, hops]);
  }

  /** Returns what the event has stopped to wait for, if anything. */
  *#event(
    event: ActorEvent,
    at: number,
    retry: Retry | undefined,
    behind: () => Entry[],
  ): Generator<Step, Retry | undefined, StepEnd> {
    const { actor } = this;
    if (isControl(event.kind)) return void this.#control(event, at);
    if (retry && !clearingFor(actor, event, at) && this.#waitsOn(retry)) return retry;
    const place = placeOf(event, retry ? behind() : []);
    const clearing = clearingFor(actor, event, at);
    if (retry?.holdsUpClearing) resumeClearing(actor);
    const handler = new OwnEvent(this.#tools, actor, event, at, { ...place, clearing });
    const next = yield* this.#step(handler, retry);
    actor.hasMoved ||= retry?.room !== undefined && !next && !clearing;
    if (next && clearing) return { ...next, holdsUpClearing: true };
    if (!next || !handler.room) return next;
    // What is behind it may lend it a better reserve.
    return { ...next, room: { ...handler.room, hops: placeOf(event, behind()).hops } };
  }

  #control(event: ActorEvent, at: number): void {
    if (isControl(event.kind)) CONTROLS[event.kind](this.actor, event, at);
  }

  /** Whether a post that has waited for room must go on waiting. */
  #waitsOn(retry: Retry): boolean {
    const look = retry.room && lookForRoom(this.actor, retry, retry.room);
    if (look === "gives way") {
      this.#tools.log.error(
        { protocol: this.#tools.protocolName, actor: this.actor.name, error: DEADLOCKED },
        "parking an actor's posts",
      );
      beginClearing(this.actor, "park", DEADLOCKED);
    }
    return look === "waits";
  }

  /**
   * Only what was due when the wake was pushed counts. Frames that came before it have had their chance to clear a timer.
   * A retry runs in a later turn, since the worker that it failed on is the likeliest to get the wake.
   */
  *#wake(at: number): Steps {
    const { actor } = this;
    actor.record.wakeAt = Infinity;
    actor.restartFutureWaits();
    for (const [source, held] of actor.record.held) {
      if (held.isResumed || held.at + held.waitMs > at || this.#waitsOn(held)) continue;
      this.#noteResumed(held);
      actor.resume(source, held);
    }
    let needsWake = false;
    for (const [name, timer] of actor.timers.due(at)) {
      if (timer.retry && !timer.retry.isResumed) {
        timer.retry.isResumed = needsWake = true;
        this.#noteResumed(timer.retry);
        continue;
      }
      const event = actorEvent("timer", `${actor.id}.${timer.tag.toString(36)}`, name);
      timer.retry = yield* this.#step(new OwnEvent(this.#tools, actor, event, timer.dueAt), timer.retry);
      if (!timer.retry) actor.timers.finish(name, timer);
      if (this.#isOver) break;
    }
    if (needsWake) this.#ops.push(["push", "", wakeItem(at)]);
  }

  #noteResumed({ failedBy }: Retry): void {
    this.#hasResumed = true;
    this.#failedBy ??= failedBy;
  }

  #offer(connection: string, blob: Buffer): void {
    const { protocolName, protocol } = this.#tools;
    const messages = new MessagesBuilder(protocol.codec.terminator, true).add(decodeMail(blob));
    this.effects.push({ op: "send", to: { protocol: protocolName, connections: [connection] }, messages });
  }
}

function readEntry(entry: Buffer): Entry {
  const { at, blob } = unstamp(entry);
  const item = decodeItem(blob);
  return { at, item, bytes: entry.length, weight: item.kind === "event" ? weightOf(blob.length) : 0 };
}

/** An event must not wait for room that one behind it would free, so it has the reserve and the overdraft that those deserve. */
function placeOf({ hops }: ActorEvent, behind: Entry[]): Place {
  const events = behind.flatMap(({ item }) => (item.kind === "event" ? item.event : []));
  const furthest = Math.max(hops, ...events.map((event) => Math.min(event.hops, MOST_HOPS - 1)));
  const isFreedBehind = events.some(({ kind }) => kind === "cancel" || kind === "delete");
  return { hops: Math.min(furthest, MOST_HOPS) + 1, overdraft: isFreedBehind ? "bounded" : "none" };
}
