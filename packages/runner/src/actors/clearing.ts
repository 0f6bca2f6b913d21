import { type ActorEvent, actorEvent, type Clearing, encodeActorEvent, RUN_SOURCE, weightOf } from "@halfsync/wire";
import type { OpenActor } from "./open-actor.ts";

// Parks or drops all the posts that wait for an actor, which takes many turns:
//
// 1. `beginClearing` resumes every source, and posts a mark.
// 2. The broker's stamp on the first mark says which posts are meant. It covers those that the same turn has made.
// 3. Sources take turns, so between two marks each has had one. It ends when none has had anything that old.
//    While a post waits for room in the parked store, no mark is on its way. That post's next turn sends one.

const MARK_SOURCE = "mark";
/** How far a worker's idea of the broker's time may lag behind a stamp. */
const CLOCK_ERROR_MS = 10;

export function beginClearing(actor: OpenActor, fate: Clearing["fate"], why: string, request?: ActorEvent): void {
  const { record } = actor;
  const { count = 0, askers = [], fate: earlier } = record.clearing ?? {};
  if (request?.client) askers.push([request.client, request.id]);
  for (const [source, held] of record.held) if (!source.startsWith(RUN_SOURCE)) actor.resume(source, held);
  const mark = postMark(actor);
  record.clearing = { fate: earlier === "drop" ? earlier : fate, why, mark, isUnfinished: true, count, askers };
}

/** The clearing that applies to an event with this stamp, if any. */
export function clearingFor({ record, tools }: OpenActor, { kind }: ActorEvent, at: number): Clearing | undefined {
  const { clearing } = record;
  // A stamp in the future is from before the broker's clock was set back.
  if (!clearing || (at > (clearing.upTo ?? Infinity) && at <= tools.now() + CLOCK_ERROR_MS)) return undefined;
  clearing.isUnfinished = true;
  return clearing.fate === "drop" || kind === "post" ? clearing : undefined;
}

/** A post that has held up the clearing is having its turn. */
export function resumeClearing(actor: OpenActor): void {
  const { clearing } = actor.record;
  if (clearing) clearing.mark ??= postMark(actor);
}

export function onMark(actor: OpenActor, { id }: ActorEvent, at: number): void {
  const { record } = actor;
  const { clearing } = record;
  if (clearing?.mark !== id) return;
  clearing.upTo ??= at;
  if (record.held.values().some(({ holdsUpClearing }) => holdsUpClearing)) {
    clearing.mark = undefined;
    return;
  }
  // An erased actor's deliveries are cancelled meanwhile, with no `onSettled`.
  if (clearing.isUnfinished || (clearing.fate === "drop" && record.mail?.cancelledUpTo)) {
    clearing.isUnfinished = false;
    clearing.mark = postMark(actor);
    return;
  }
  for (const [client, token] of clearing.askers) actor.reply({ client, id: token }, { value: clearing.count });
  record.clearing = undefined;
}

function postMark({ ops, tools }: OpenActor): string {
  const id = tools.serials.nextId();
  const event = encodeActorEvent(actorEvent("mark", id, undefined));
  ops.push(["post", MARK_SOURCE, event, weightOf(event.length), 0]);
  return id;
}
