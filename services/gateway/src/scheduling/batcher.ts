import { closingSize, type GatewayPort, type OutgoingBatch, type RunSize, type Size } from "@halfsync/broker";
import type { Clock } from "@halfsync/host/clock";
import { notePassedBytes } from "@halfsync/host/v8";
import { ActorBatchWriter, BatchWriter, countFrames, type Entry, parseConnectionId } from "@halfsync/wire";
import type { Connection } from "../connection/connection.ts";
import type { ProtocolState } from "../connection/protocol-state.ts";
import { BatchSizer } from "./batch-sizer.ts";
import { BatchTiming } from "./batch-timing.ts";
import type { FanOut } from "./fan-out.ts";
import { Gathering } from "./gathering.ts";
import { RecentService } from "./recent-service.ts";

const BATCH_BYTES = 2 ** 18;
const BATCH_RUNS = 1024;
const CALL_BATCHES = 64;
/** How often a line that is gathering is looked at. */
const GATHER_CHECK_MS = 2;

/** Connections of one protocol that have events and no run in flight, longest waiting first. */
interface Line {
  served: ProtocolState;
  /** Quiet connections are small; backlogs are large; and closes that bring much state have room kept for them. */
  size: Size;
  /** Its connections are attached, so their runs go to their actors. */
  isForActors: boolean;
  sizer: BatchSizer;
  gathering: Gathering;
  ready: Connection[];
  /** The size of its batches that are not yet seen finished. */
  bytesInFlight: number;
}

/** A connection is `unsorted` until just before the next call, when most is known of what it asks for. */
interface Lines {
  unsorted: Connection[];
  plain: Record<Size, Line>;
  attached: Record<Size, Line>;
}

/** A batch that is not yet seen finished. */
interface SentBatch {
  line: Line;
  protocol: string;
  connections: Connection[];
  unfinished: number;
  bytes: number;
  /** Among its line's batches. */
  place: number;
  /** The gateway's total when it was sent. */
  fanOutBytes: number;
}

/** Packs every ready connection into batches, the quiet ones apart from backlogs, so that their jobs can pass. */
export class Batcher {
  readonly #fanOut: FanOut;
  readonly #port: GatewayPort;
  readonly #lines: Map<ProtocolState, Lines>;
  /** Every line, the quiet ones first. */
  readonly #order: Line[];
  readonly #service = new RecentService();
  readonly #clock: Clock;
  readonly #inFlight = new Map<number, SentBatch>();
  readonly #onCanSend: () => void;
  /** The connections in all lines, sorted or not. */
  #waiting = 0;
  #lastNumber = 0;
  #isSending = false;
  /** The frames of the call that the broker has not yet answered. */
  #sendingFrames = 0;
  /** The line of the last call's first batch. */
  #lastLine: Line | undefined;
  readonly #timing = new BatchTiming(() => this.#onCanSend());
  readonly #gatherTimer = setTimeout(() => this.#onCanSend(), GATHER_CHECK_MS).unref();

  /** `onCanSend` asks for a call of `flush`. */
  constructor(port: GatewayPort, protocols: ProtocolState[], clock: Clock, fanOut: FanOut, onCanSend: () => void) {
    this.#fanOut = fanOut;
    this.#port = port;
    const bySize = (served: ProtocolState, isForActors: boolean) => {
      const line = (size: Size): Line => ({
        served,
        size,
        isForActors,
        sizer: new BatchSizer(),
        gathering: new Gathering(),
        ready: [],
        bytesInFlight: 0,
      });
      return { small: line("small"), closing: line("closing"), large: line("large") };
    };
    this.#lines = new Map(
      protocols.map((served) => [
        served,
        { unsorted: [], plain: bySize(served, false), attached: bySize(served, true) },
      ]),
    );
    const all = [...this.#lines.values()].flatMap(({ plain, attached }) => [plain, attached]);
    this.#order = [...all.map(({ small }) => small), ...all.flatMap(({ closing, large }) => [closing, large])];
    this.#clock = clock;
    this.#onCanSend = onCanSend;
  }

  get hasReady(): boolean {
    return this.#waiting > 0;
  }

  /** By number. */
  get inFlight(): ReadonlyMap<number, Readonly<Pick<SentBatch, "protocol" | "connections">>> {
    return this.#inFlight;
  }

  get sendingFrames(): number {
    return this.#sendingFrames;
  }

  add(connection: Connection): void {
    connection.run.wait();
    this.#waiting++;
    this.#timing.onReady(connection.run, this.#clock.monotonic());
    this.#lines.get(connection.served)?.unsorted.push(connection);
  }

  /** A commit has come for a batch. */
  onEntry({ batch, busyMs, units }: Entry): void {
    const sent = this.#inFlight.get(batch);
    sent?.line.sizer.observe(busyMs, units);
    sent?.line.gathering.onAnswered(sent.place);
    this.#timing.onAnswered(batch);
  }

  finishRun({ run, phase }: Connection, reached: number, now: number): void {
    const sent = this.#inFlight.get(run.batch);
    if (sent && --sent.unfinished === 0) this.#forget(run.batch, sent);
    run.finish(reached, sent && this.#fanOut.factorFor(run.recipients, sent.fanOutBytes));
    if (phase === "open") this.#timing.onFinished(run, now);
  }

  /** Sends again the runs of each batch up to `last` that is not `kept`. Returns how many batches that was. */
  requeueLost(last: number, kept: Set<number>, onLost: (connection: Connection) => void): number {
    const lost = [...this.#inFlight].filter(([number]) => number <= last && !kept.has(number));
    for (const [number, sent] of lost) {
      this.#forget(number, sent);
      for (const connection of sent.connections.filter(({ run }) => run.batch === number)) {
        connection.onRunLost();
        onLost(connection);
      }
    }
    return lost.length;
  }

  flush(): void {
    if (this.#isSending || !this.hasReady) return;
    const now = this.#clock.monotonic();
    if (this.#timing.holds(this.#waiting, now) && !this.#hasFullBatch()) return;
    this.#sort(now);
    const batches = this.#port.lastResort ? this.#packLastResort(this.#port.lastResort) : [];
    let lines = this.#order.filter((line) => line.ready.length > 0 && !this.#isGathering(line));
    let bytes = 0;
    // A batch of each line in turn, so that no flood holds back another line. A line with no room drops out.
    while (lines.length > 0 && bytes < this.#port.callBytes && batches.length < CALL_BATCHES) {
      lines = lines.filter((line) => {
        const size = line.size === "closing" ? closingSize(line.bytesInFlight, this.#port.callBytes) : line.size;
        const batch = this.#pack(line, size);
        if (batch) batches.push(batch);
        bytes += batch?.blob.length ?? 0;
        return batch && line.ready.length > 0;
      });
    }
    if (batches.length === 0) return;
    notePassedBytes(bytes);
    this.#isSending = true;
    const first = batches[0]?.number ?? 0;
    this.#lastLine = this.#inFlight.get(first)?.line;
    this.#timing.onSent(lines.length > 0 ? 0 : first, !this.hasReady, now);
    void this.#port.enqueue(batches).then((jobsAhead) => {
      if (jobsAhead > 0) this.#timing.onQueuedBehind();
      this.#isSending = false;
      this.#sendingFrames = 0;
      if (this.hasReady) this.#onCanSend();
    });
  }

  #forget(number: number, { line, bytes }: SentBatch): void {
    this.#inFlight.delete(number);
    line.bytesInFlight -= bytes;
  }

  #hasFullBatch(): boolean {
    const full = Math.min(this.#lastLine?.sizer.unitsPerBatch ?? 1, BATCH_RUNS);
    return this.#waiting >= full && this.#lines.values().some(({ unsorted }) => unsorted.length >= full);
  }

  /** Runs for actors wait in their inboxes, where no order among batches holds. */
  #isGathering({ gathering, ready, sizer, isForActors }: Line): boolean {
    if (isForActors || gathering.leftMs === 0 || ready.length >= Math.min(sizer.unitsPerBatch, BATCH_RUNS))
      return false;
    this.#gatherTimer.refresh();
    return true;
  }

  #sort(now: number): void {
    for (const { unsorted, plain, attached } of this.#lines.values()) {
      for (const each of unsorted) {
        const lines = each.actor === undefined ? plain : attached;
        lines[this.#service.sizeOf(each, lines.small.sizer.msPerUnit, now)].ready.push(each);
      }
      unsorted.length = 0;
    }
  }

  /** Every other ended connection waits for this one's close, so it goes ahead, and alone. */
  #packLastResort(id: string): OutgoingBatch[] {
    const { gateway, number } = parseConnectionId(id);
    for (const line of gateway === this.#port.id ? this.#order : []) {
      const place = line.ready.findIndex((each) => each.number === number);
      if (place < 0) continue;
      line.ready.unshift(...line.ready.splice(place, 1));
      const batch = this.#pack(line, "lastResort");
      if (batch) return [batch];
    }
    return [];
  }

  /** Makes a batch from the front of a line, unless the broker has no room for it. */
  #pack(line: Line, size: RunSize): OutgoingBatch | undefined {
    const { served, sizer, isForActors } = line;
    const { unitsPerBatch } = sizer;
    const mostRuns = size === "lastResort" ? 1 : BATCH_RUNS;
    const number = this.#lastNumber + 1;
    const connections: Connection[] = [];
    let writer: BatchWriter | ActorBatchWriter | undefined;
    let [units, passed, unsentBytes] = [0, 0, 0];
    for (const connection of line.ready) {
      const { inbox, run, session, isBulk } = connection;
      const { segments, events, bytes } = inbox.nextRun(
        isBulk ? Infinity : Math.min(run.window, unitsPerBatch),
        BATCH_BYTES,
      );
      const runBytes = bytes + session.size;
      if (events === 0 || (bytes > BATCH_BYTES && bytes > this.#port.largestRun)) {
        passed++;
        this.#turnAway(connection);
        continue;
      }
      units += isBulk ? 1 : events;
      if (writer && (units > unitsPerBatch || runBytes > BATCH_BYTES)) break;
      if (!writer && !this.#port.hasRoom(served.name, size, runBytes)) break;
      writer ??= new (isForActors ? ActorBatchWriter : BatchWriter)({
        gateway: this.#port.id,
        number,
        protocol: served.name,
      });
      const sent = this.#port.takesPatches && !isForActors ? session.shortest() : session.latin1;
      unsentBytes += Math.max(0, session.size - sent.length);
      if (writer instanceof BatchWriter) writer.run(connection.number, inbox.first, sent, segments, events);
      else writer.add(connection.actor as string, runBytes, connection.number, inbox.first, sent, segments, events);
      run.start(number, inbox.first, events);
      this.#sendingFrames += countFrames(segments, events);
      passed++;
      if (connections.push(connection) === mostRuns || writer.size >= BATCH_BYTES) break;
      // The worker must hold the sessions that the patches stand for, and its commit may have to bring them back whole.
      if (unsentBytes >= this.#port.callBytes) break;
    }
    line.ready.splice(0, passed);
    this.#waiting -= passed;
    if (!writer) return undefined;
    this.#lastNumber = number;
    const blob = writer.finish();
    this.#inFlight.set(number, {
      line,
      protocol: served.name,
      connections,
      unfinished: connections.length,
      bytes: blob.length,
      place: line.gathering.onSent(line.ready.length === 0),
      fanOutBytes: this.#fanOut.totalBytes,
    });
    line.bytesInFlight += blob.length;
    served.stats.batches++;
    return { number, protocol: served.name, isBacklog: size !== "small", isForActors, blob };
  }

  /** The connection has been abandoned while in line, or its next frame could never be queued. */
  #turnAway(connection: Connection): void {
    connection.run.cancel();
    if (connection.inbox.count === 0) return;
    connection.refuseFrames(`a frame is larger than a fifth of Redis's maxmemory (${this.#port.largestRun} bytes)`);
  }
}
