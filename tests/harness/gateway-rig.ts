import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { lines } from "@halfsync/codecs";
import { Gateway, GatewayStats } from "@halfsync/gateway/core";
import { decodeBatch, encodeAddressed, encodeEntry, MessagesBuilder, NO_BYTES } from "@halfsync/wire";
import { FakeLink } from "./fake-link.ts";
import { eventsOf } from "./segments.ts";
import { SettableClock } from "./settable-clock.ts";

const messagesOf = (text) => new MessagesBuilder("", true).add(text);

export const write = (text) => ({ op: "write", messages: messagesOf(text) });
export const send = (to, text, receipt) => ({
  op: "send",
  to: { protocol: "main", ...to },
  receipt,
  messages: messagesOf(text),
});

/** A real gateway between fake links and a fake broker. The test plays the workers, by committing runs. */
export class GatewayRig {
  clock = new SettableClock();
  stats = new GatewayStats();
  batches = [];
  /** The gateway's report on each receipt. */
  reports = {};
  /** The gateway's notes on connections whose runs are held up. */
  notes = [];
  /** The fields of each warning and error. */
  logs = [];
  isCongested = false;
  gateway;
  #hasRoom = true;
  #uncommitted = [];

  /** Each protocol speaks lines, unless it says otherwise. */
  constructor({ protocols = { main: {} }, largestRun = Infinity, history, ...limits } = {}) {
    const port = {
      id: "g",
      isRegistered: true,
      callBytes: 2 ** 20,
      largestRun,
      history,
      hasRoom: () => this.#hasRoom,
      enqueue: async (batches) => {
        for (const batch of batches) this.#onBatch(batch);
      },
      report: async (reports) => {
        for (const [receipt, report] of reports) this.reports[receipt] = JSON.parse(report);
      },
      annotate: async (batches) => {
        this.notes.push(...batches.flatMap(({ notes }) => notes));
        return true;
      },
      reviewUser() {},
      setCongested: (isCongested) => {
        this.isCongested = isCongested;
      },
    };
    const post = async (_series, _number, { entry }) => {
      await nextTurn();
      this.gateway.onEntry(entry);
    };
    const defined = Object.entries(protocols).map(([name, each]) => [name, { codec: lines(), onFrame() {}, ...each }]);
    const note = (fields) => this.logs.push(fields);
    this.gateway = new Gateway({
      app: { protocols: Object.fromEntries(defined) },
      broker: { gateway: () => port, client: () => ({ post }) },
      clock: this.clock,
      log: { debug() {}, info() {}, warn: note, error: note },
      stats: this.stats,
      maxConnections: 1000,
      maxBufferedBytes: 2 ** 27,
      onReaped() {},
      ...limits,
    });
  }

  /** Returns a new connection's link, or undefined if the gateway refuses it. */
  accept(protocol = "main", capabilities = {}) {
    const link = new FakeLink(capabilities);
    link.connection = this.gateway.accept(protocol, link, { address: "127.0.0.1", port: 1 });
    return link.connection && link;
  }

  /** As `accept`, and commits the open with these effects. */
  async open({ protocol, capabilities, effects } = {}) {
    const link = this.accept(protocol, capabilities);
    await this.commit(link, effects);
    return link;
  }

  setRoom(hasRoom) {
    this.#hasRoom = hasRoom;
    this.gateway.onRoom();
  }

  /** Waits until the gateway has written and queued all that it can. */
  async settle() {
    const deadline = performance.now() + 10_000;
    do {
      assert.ok(performance.now() < deadline, "the gateway never queues what is ready");
      for (let turn = 0; turn < 3; turn++) await nextTurn();
    } while (this.#hasRoom && this.gateway.batcher.hasReady);
  }

  async advance(ms) {
    this.clock.advance(ms);
    await this.settle();
  }

  /** The connection's runs that are queued and not finished. */
  async runsOf({ connection }) {
    await this.settle();
    return this.#uncommitted.filter((run) => run.connection === connection.number);
  }

  /** Commits the connection's oldest run, or its first `count` events. Returns the events that were committed. */
  async commit(link, effects = [], { count = Infinity, isFinished = true, withClose = false } = {}) {
    const [run] = await this.runsOf(link);
    assert.ok(run, `${link.connection.id} has no run in flight`);
    if (isFinished) this.#uncommitted.splice(this.#uncommitted.indexOf(run), 1);
    const events = run.events.slice(0, count);
    const reached = run.first + events.length + Number(withClose);
    const report = { connection: run.connection, reached, isFinished, session: NO_BYTES, effects };
    this.gateway.onEntry(encodeEntry({ batch: run.batch, busyMs: 0, units: 0, runs: [report] }));
    await this.settle();
    return events;
  }

  /** Commits the connection's runs until it has no more. Returns their events. */
  async commitAll(link) {
    const events = [];
    while ((await this.runsOf(link)).length > 0) events.push(...(await this.commit(link)));
    return events;
  }

  /** Delivers effects from outside the gateway. */
  async deliver(...effects) {
    this.gateway.onEntry(encodeAddressed(effects));
    await this.settle();
  }

  #onBatch({ number, isBacklog, blob }) {
    const runs = decodeBatch(blob).runs.map(({ connection, first, segments }) => ({
      batch: number,
      isBacklog,
      connection,
      first,
      events: eventsOf(segments),
    }));
    this.batches.push({ isBacklog, connections: runs.map(({ connection }) => connection) });
    this.#uncommitted.push(...runs);
  }
}
