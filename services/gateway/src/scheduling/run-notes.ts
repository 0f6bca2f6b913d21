import type { GatewayPort, RunNote } from "@halfsync/broker";
import { type BrokerClient, postEvent } from "@halfsync/client";
import type { Connection } from "../connection/connection.ts";

const SWEEP_MS = 500;

interface Sent {
  readonly protocol: string;
  readonly connections: readonly Connection[];
}

/** What has been said of each connection, and to which actor. A run that has moved to its actor has left its notes behind. */
type Said = Map<Connection, RunNote & { actor: string | undefined }>;

/**
 * Tells workers what has become of connections whose runs are held up, as by retries. A worker sees only the run, yet
 * must not make a close wait for room, and must not begin to park what will not fit. A note goes where its run is:
 * into the job, or into the actor's inbox.
 */
export class RunNotes {
  readonly #port: GatewayPort;
  readonly #client: BrokerClient;
  /** It has each batch that an earlier sweep has seen. */
  #said = new WeakMap<Sent, Said>();
  #sweptAt = -Infinity;

  constructor(port: GatewayPort, client: BrokerClient) {
    this.#port = port;
    this.#client = client;
  }

  /** The broker may lack some notes. */
  sayAgain(): void {
    this.#said = new WeakMap();
  }

  sweep(inFlight: ReadonlyMap<number, Sent>, now: number): void {
    if (now - this.#sweptAt < SWEEP_MS || !this.#port.isRegistered) return;
    this.#sweptAt = now;
    const batches = [];
    for (const [number, sent] of inFlight) {
      const said = this.#said.get(sent);
      if (!said) this.#said.set(sent, new Map());
      const notes: [number, RunNote][] = [];
      for (const [connection, note] of said ? news(number, sent, said) : []) {
        if (connection.actor === undefined) notes.push([connection.number, note]);
        else this.#tellActor(connection, connection.actor, number, note).catch(() => said?.delete(connection));
      }
      if (notes.length > 0) batches.push({ number, protocol: sent.protocol, notes });
    }
    if (batches.length > 0) void this.#port.annotate(batches).then((isStored) => isStored || this.sayAgain());
  }

  #tellActor({ id, served }: Connection, actor: string, batch: number, { closeReason }: RunNote): Promise<unknown> {
    const body = closeReason ? `${id} ${batch} ${closeReason}` : id;
    return postEvent(this.#client, { protocol: served.name, actor }, "ended", body, { series: "control", trace: "" });
  }
}

function* news(batch: number, { connections }: Sent, said: Said): Iterable<[Connection, RunNote]> {
  for (const connection of connections) {
    const { run, inbox, reason, actor, phase } = connection;
    // An actor needs to know only of an end that has events ahead of its close.
    if (run.batch !== batch || (actor !== undefined && phase !== "finishing")) continue;
    const last = said.get(connection);
    const { hasEnded = false, bytesBehind = 0, closeReason } = (last?.actor === actor && last) || {};
    if (closeReason !== undefined) continue;
    const isLast = inbox.first + inbox.count <= run.end;
    const note: RunNote = { hasEnded: reason !== undefined, bytesBehind: isLast ? 0 : inbox.size };
    // An abandoned connection's inbox is empty only because its events are leftovers. A fault may yet change the reason.
    const isCloseNext = isLast && phase === "finishing" && !connection.isWritable && inbox.fault === undefined;
    if (reason && isCloseNext) note.closeReason = reason;
    else if (note.hasEnded === hasEnded && note.bytesBehind <= 2 * bytesBehind) continue;
    said.set(connection, { ...note, actor });
    yield [connection, note];
  }
}
