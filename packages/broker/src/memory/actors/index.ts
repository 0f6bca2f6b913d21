import { type Clock, LONGEST_TIMER_MS } from "@halfsync/host/clock";
import type { ActorStatus } from "@halfsync/status";
import {
  type ActorOp,
  actorId,
  actorQueue,
  asBuffer,
  eachActorOp,
  encodeTurnInputs,
  ITEM_BYTES,
  LOAD_LIMITS,
  MAIL_BYTES,
  MAILBOX_SOURCE,
  protocolOfQueue,
  RUN_SOURCE,
  sourceItem,
  stamped,
  wakeItem,
  weightOf,
} from "@halfsync/wire";
import type { ActorPage, ActorStore, StoredActor } from "../../actor-store.ts";
import type { JobData } from "../../job.ts";
import { DEFAULT_CAPACITY, fullActorsOf, fullPartsOf, type Share, type Usage } from "../../shares.ts";
import { ActorData, ProtocolActors } from "./protocol-actors.ts";

/** What the actors need of the rest of the broker. */
interface Owner {
  addJob(queue: string, payload: Buffer, isBacklog: boolean): void;
  reply(client: string, answer: Uint8Array): void;
  count(share: Share, protocol: string, bytes: number): void;
  countHops(protocol: string, hops: number, bytes: number): void;
  /** Takes from their workers the jobs of a queue whose payloads match. */
  requeue(queue: string, matches: (payload: Uint8Array) => boolean): void;
}

interface Selected {
  protocol: string;
  name: string;
  actors: ProtocolActors;
  data: ActorData;
  /** Set if it may need a job. */
  line?: "quiet" | "backlog";
}

const namesIn = (payload: Uint8Array): string[] => JSON.parse(asBuffer(payload).toString());

const shareOf = (source: string): Share => (source.startsWith(RUN_SOURCE) ? "queued" : "posts");

/** The storage of actors in memory. It does what `storage.lua` and `load.lua` do in Redis. */
export class MemoryActors implements ActorStore {
  /** The entries of the usage's `fullActors`, by inbox or mailbox. */
  readonly #full = new Map<string, string[]>();
  /** The weights of the actors whose posts wait for room, by id. */
  readonly #stalled = new Map<string, number>();
  #moves = 0;
  readonly #protocols = new Map<string, ProtocolActors>();
  readonly #clock: Clock;
  readonly #owner: Owner;
  #alarm: { at: number; cancel(): void } | undefined;

  constructor(clock: Clock, owner: Owner) {
    this.#clock = clock;
    this.#owner = owner;
  }

  /** Their part of the usage, but for the bytes in each share. */
  get usage(): Pick<Usage, "fullActors" | "actorProtocols" | "stalled"> {
    const stalled = { bytes: 0, heaviest: "", moves: this.#moves };
    for (const [id, weight] of this.#stalled) {
      stalled.bytes += weight;
      if (weight > (this.#stalled.get(stalled.heaviest) ?? 0)) stalled.heaviest = id;
    }
    const actorProtocols = [...this.#protocols].flatMap(([protocol, { byName }]) => (byName.size > 0 ? protocol : []));
    return { fullActors: [...this.#full.values()].flat(), actorProtocols, stalled };
  }

  apply(blob: Uint8Array, isBacklog: boolean): void {
    this.#applyAll(eachActorOp(asBuffer(blob)), isBacklog);
  }

  /** The payload of a job of actors, as its taker gets it. */
  load({ queue, payload, progress }: JobData): Buffer {
    const finished = new Map(progress).get("finished");
    return encodeTurnInputs(
      this.#of(protocolOfQueue(queue) as string).load(namesIn(payload), finished, this.#clock.now()),
    );
  }

  async list(protocol: string, after: string | undefined, about: number): Promise<ActorPage> {
    const all = [...(this.#protocols.get(protocol)?.byName ?? [])];
    const names = all.flatMap(([name, { stored }]) => (stored.records.length > 0 && name > (after ?? "") ? name : []));
    return { names: names.sort().slice(0, about), next: names.length > about ? names[about - 1] : undefined };
  }

  async read(protocol: string, name: string, most: number): Promise<StoredActor> {
    const { stored, mailbox, weights } = this.#protocols.get(protocol)?.byName.get(name) ?? new ActorData();
    const now = this.#clock.now();
    const { messages } = mailbox.head(most, now);
    return {
      now,
      record: stored.records,
      members: stored.members,
      messages,
      deliveries: mailbox.size,
      inboxBytes: weights.inbox,
    };
  }

  /** The actor that holds back a run of this connection, if one does. */
  holderOf(connection: string): { protocol: string; actor: string } | undefined {
    for (const [protocol, { byName }] of this.#protocols)
      for (const [actor, { sources }] of byName) if (sources.has(RUN_SOURCE + connection)) return { protocol, actor };
    return undefined;
  }

  status(usage: Usage, announced: string[]): ActorStatus[] {
    return [...new Set([...announced, ...this.#protocols.keys()])].sort().map((protocol) => ({
      protocol,
      ...this.#of(protocol).status(this.#clock.now()),
      full: fullActorsOf(usage, protocol),
    }));
  }

  close(): void {
    this.#alarm?.cancel();
  }

  #of(protocol: string): ProtocolActors {
    const actors = this.#protocols.get(protocol) ?? new ProtocolActors();
    this.#protocols.set(protocol, actors);
    return actors;
  }

  #applyAll(ops: Iterable<ActorOp>, isBacklog: boolean): void {
    const touched = new Map<ActorData, Selected>();
    let selected: Selected | undefined;
    for (const op of ops) {
      if (op[0] === "select") {
        const [protocol, name] = [op[1], String(op[2])];
        const actors = this.#of(protocol);
        const data = actors.byName.get(name) ?? new ActorData();
        selected = touched.get(data) ?? { protocol, name, actors, data };
        actors.byName.set(name, data);
        touched.set(data, selected);
      } else if (op[0] === "reply") {
        this.#owner.reply(op[1], op[2]);
      } else if (selected) {
        this.#applyOne(selected, op, isBacklog ? "backlog" : "quiet");
      }
    }
    this.#nameInJobs([...touched.values()]);
    for (const { actors, name, data } of touched.values()) if (data.isEmpty) actors.byName.delete(name);
    this.#setAlarm();
  }

  #applyOne(actor: Selected, op: ActorOp, line: Selected["line"]): void {
    const { protocol, name, actors, data } = actor;
    const then = (next: ActorOp) => this.#applyOne(actor, next, line);
    const queued = (bytes: number, entries: number, share: Share = "queued") =>
      this.#owner.count(share, protocol, bytes + entries * ITEM_BYTES);
    switch (op[0]) {
      case "push":
        if (data.inbox.push(Buffer.from(op[2])) === 1) actor.line ??= line;
        return queued(op[2].length, 1);
      case "interrupt":
        if (data.inbox.length === 0) actor.line ??= line;
        else this.#owner.requeue(actorQueue(protocol), (payload) => namesIn(payload).includes(name));
        return then(["putBack", "", op[2]]);
      case "putBack":
        data.inbox.unshift(Buffer.from(op[2]));
        return queued(op[2].length, 1);
      case "take":
        data.inbox.splice(0, op[3]);
        actor.line ??= op[1] === "quiet" ? "quiet" : "backlog";
        return queued(-op[4], -op[3]);
      case "post":
        if (!data.sources.has(op[1])) then(["push", "", sourceItem(op[1])]);
        then(["hold", op[1], op[2]]);
        return then(["weigh", "", "", op[3], op[4]]);
      case "hold": {
        const [entries, entry] = [data.sources.get(op[1]) ?? [], stamped(this.#clock.now(), op[2])];
        data.sources.set(op[1], entries);
        entries.push(entry);
        return queued(entry.length, 1, shareOf(op[1]));
      }
      case "takeFrom":
      case "takeAndHold": {
        const entries = data.sources.get(op[1]) ?? [];
        entries.splice(0, op[3]);
        if (entries.length === 0) data.sources.delete(op[1]);
        else if (op[0] === "takeFrom") then(["push", "", sourceItem(op[1])]);
        return queued(-op[4], -op[3], shareOf(op[1]));
      }
      case "weigh":
        this.#owner.countHops(protocol, op[4], op[3]);
        return this.#weigh(actor, "inbox", op[3]);
      case "stall":
        if (op[3]) this.#stalled.set(actorId(protocol, name), data.weights.inbox);
        else this.#stalled.delete(actorId(protocol, name));
        this.#moves = this.#stalled.size > 0 ? this.#moves + op[4] : 0;
        return;
      case "store":
        if (op[1] === "records") actors.stored += Math.sign(op[2].length) - Math.sign(data.stored.records.length);
        data.stored[op[1]] = Buffer.from(op[2]);
        return this.#owner.count("state", protocol, op[3]);
      case "wake":
        return actors.wakes.set(name, op[3]);
      case "list":
        return actors.lists[op[1]].set(name, op[3]);
      case "addMail": {
        const message = { id: op[1], blob: Buffer.from(op[2]), number: op[3], expiresAt: op[4] };
        if (data.mailbox.add(message)) this.#countMail(actor, 1, message);
        return;
      }
      case "settle": {
        const message = data.mailbox.remove(op[1], op[3]);
        if (message) this.#countMail(actor, -1, message);
        if (message && op[2].length > 0) then(["post", MAILBOX_SOURCE, op[2], weightOf(op[2].length), 0]);
      }
    }
  }

  #countMail(actor: Selected, sign: 1 | -1, { id, blob }: { id: string; blob: Buffer }): void {
    const bytes = sign * (MAIL_BYTES + 3 * id.length + blob.length);
    actor.actors.deliveries += sign;
    this.#weigh(actor, "mailbox", bytes);
    this.#owner.count("state", actor.protocol, bytes);
  }

  #weigh({ protocol, name, data }: Selected, part: "inbox" | "mailbox", bytes: number): void {
    data.weights[part] += bytes;
    const entry = `${part}:${actorId(protocol, name)}`;
    const full = fullPartsOf(entry, data.weights[part], DEFAULT_CAPACITY);
    if (full.length > 0) this.#full.set(entry, full);
    else this.#full.delete(entry);
  }

  #nameInJobs(touched: Selected[]): void {
    const due = touched.filter(({ line, data }) => line && data.inbox.length > 0);
    for (const group of Map.groupBy(due, ({ protocol, line }) => `${protocol} ${line}`).values()) {
      const [{ protocol, line }] = group as [Selected];
      for (let start = 0; start < group.length; start += LOAD_LIMITS.actorsPerJob) {
        const names = group.slice(start, start + LOAD_LIMITS.actorsPerJob).map(({ name }) => name);
        this.#owner.addJob(actorQueue(protocol), Buffer.from(JSON.stringify(names)), line === "backlog");
      }
    }
  }

  #setAlarm(): void {
    const at = Math.min(...this.#protocols.values().map(({ wakes }) => wakes.at(0)?.time ?? Infinity));
    if (at >= (this.#alarm?.at ?? Infinity)) return;
    this.#alarm?.cancel();
    const ms = Math.min(Math.max(0, at - this.#clock.now()), LONGEST_TIMER_MS);
    this.#alarm = { at, cancel: this.#clock.after(ms, () => this.#wake()) };
  }

  #wake(): void {
    this.#alarm = undefined;
    const now = this.#clock.now();
    const ops = [...this.#protocols].flatMap(([protocol, { wakes }]) =>
      wakes.due(now, LOAD_LIMITS.actorsPerJob).flatMap((name): ActorOp[] => [
        ["select", protocol, name],
        ["wake", "", "", Infinity],
        ["push", "", wakeItem(now)],
      ]),
    );
    this.#applyAll(ops, true);
  }
}
