// What back ends and operators do from outside: send, ask, list, close, inspect, erase, and replay or drop parked frames.
import { setTimeout as sleep } from "node:timers/promises";
import { defineProtocol, delimited, jsonLines } from "@halfsync/api";
import { OBSERVER } from "../../chaos/observer.ts";
import { greet } from "./client.ts";
import { Workload } from "./workload.ts";

const POISON = "Only a replay gets past this frame.";
const ERASE_MS = 10_000;
/** A batch of this size is stored apart from its job. */
const LARGE_FRAME = "x".repeat(40_000);

/** Longer than a stopping gateway waits, so that it must store the bytes behind. */
const DAWDLE_MS = 6000;

const VERBS = {
  login(conn, name) {
    conn.bind(name);
    conn.attach(name);
  },
  answer: (conn, token) => conn.answer(token, conn.id),
  alarm: (conn, ms) => conn.setTimer("alarm", ms),
  record: (conn, name) => conn.to(OBSERVER).send(`recorded ${name}`),
  async dawdle(conn, name) {
    await sleep(DAWDLE_MS);
    VERBS.record(conn, name);
    conn.switchMode("names");
  },
  poison(conn, name, frame) {
    if (!frame.replayed) throw new Error(POISON);
    VERBS.record(conn, name);
  },
};

export const operated = defineProtocol({
  listen: [{ port: 0 }],
  codec: jsonLines(),
  retry: (error) => error.message !== POISON && 200,
  actor: { state: () => ({ connection: "" }) },
  onOpen: greet,
  onAttach(conn) {
    conn.actor.state.connection = conn.id;
    conn.send(["logged in"]);
  },
  onFrame: (conn, [verb, value], frame) => VERBS[verb](conn, value, frame),
  modes: {
    names: { codec: delimited({ end: " " }), onFrames: (conn, names) => names.map((name) => VERBS.record(conn, name)) },
  },
  onTimer: (conn) => conn.send(["alarm"]),
  onClose() {},
});

export class Operations extends Workload {
  #recorded = new Set();
  #made = 0;

  constructor(...args) {
    super("operated", ...args);
    this.checker.listen("recorded", (name) => {
      if (this.#recorded.has(name)) this.checker.breach("once", `the frame ${name} was handled twice`);
      this.#recorded.add(name);
    });
    void this.repeat("back end", 5000, (random) => this.#reach(random));
    void this.repeat("operator", 8000, (random) => this.#unpark(random));
    for (const name of ["first", "second"]) void this.repeat(name, 1000, (random) => this.#dawdle(random));
  }

  /** A client that was not read to its end may have left frames parked. */
  async cleanUp() {
    await this.dropParked();
    await super.cleanUp();
  }

  async #reach(random) {
    const name = `customer-${++this.#made}`;
    const client = await this.connect(random, { question: (token, own) => own.send("answer", token) });
    const [user, actor] = [this.outside.to({ user: name }), this.outside.to({ actor: name })];
    const check = async (promise, what, action, isRight) => {
      const outcome = await this.call(`${what} for ${name}`, () => action().catch(unlessDropped(client)));
      if (client.isExcused || isRight(outcome)) return;
      this.checker.breach(promise, `${what} for ${name}, on ${client.id}, gave ${JSON.stringify(outcome)}`);
    };
    client.send("login", name);
    client.send("alarm", random.between(0, 500));
    await this.expectMessages(client, "logged in");
    await this.expectMessages(client, "alarm");

    const ask = (token = `token ${++this.#made}`) => user.ask(["question", token], { token, timeoutMs: 5000 });
    const send = () => user.send(["note"], { wait: true, timeoutMs: 5000 });
    await check("completion", "a send", send, ({ written }) => `${written}` === client.id);
    await check("once", "an ask", ask, (id) => id === client.id);
    const list = () => this.outside.connections({ user: name });
    await check("kept", "the list", list, (all) => all.length === 1 && all[0].id === client.id);
    await check("actor", "inspect", actor.inspect, (info) => info?.state.connection === client.id);

    client.mayBeClosed = true;
    if (random.oneIn(2)) await this.call(`the close of ${name}`, () => user.close());
    else await this.#erase(name, client);
    await this.expect(
      "progress",
      () => `${client.id} was closed from outside, and is still open`,
      () => client.hasEnded || client.got("logged in").length === 0,
    );
  }

  async #erase(actor, client) {
    const startedAt = performance.now();
    await this.call(`the erasing of ${actor}`, () => this.outside.to({ actor }).erase({ timeoutMs: ERASE_MS }));
    client.mayLackClose = performance.now() - startedAt >= ERASE_MS / 2;
  }

  /** Frames that were read together are all handled, across a switch of mode, unless their gateway dies. */
  async #dawdle(random) {
    const client = await this.connect(random);
    const names = Array.from({ length: 20 }, () => `frame-${++this.#made}`);
    client.socket.write(`${JSON.stringify(["dawdle", names[0]])}\n${names.slice(1).join(" ")} `);
    const handled = () => names.filter((name) => this.#recorded.has(name)).length;
    const { closes } = this.history;
    // A gateway that is stopping may not have read them.
    const wasUnread = () => handled() === 0 && closes.has(client.id) && client.isExcused;
    const mayBeLost = () => (client.hasEnded && !client.id) || wasUnread() || closes.get(client.id) === "gateway-lost";
    await this.expect(
      "kept",
      () => `${handled()} of the ${names.length} frames of ${client.id} have been handled`,
      () => handled() === names.length || mayBeLost(),
    );
    client.leave();
  }

  /** The frames behind the poison are parked with it. The operator drops one of them, and replays the others. */
  async #unpark(random) {
    const client = await this.connect(random);
    await this.expectMessages(client, "opened");
    const names = Array.from({ length: 4 }, () => `frame-${++this.#made}`);
    client.send("record", names[0], LARGE_FRAME);
    await this.expect(
      "kept",
      () => `the large frame of ${client.id} has not been handled`,
      () => client.isExcused || this.#recorded.has(names[0]),
    );
    const isCertain = !client.isExcused;
    client.sendTogether(names.slice(1).map((name, at) => [at === 0 ? "poison" : "record", name]));
    client.mayBeClosed = true;
    await this.expect(
      "progress",
      () => `${client.id} sent a frame that must be parked, and has not had its close`,
      () => !client.id || this.history.closes.has(client.id),
    );
    if (!isCertain || client.isExcused) return client.leave();

    const parked = await this.listParked({ connection: client.id });
    if (parked.length !== 3)
      return this.checker.breach("kept", `${parked.length} of 3 frames of ${client.id} are parked`);
    await this.withParked((store) => store.drop([parked[1]]));
    await this.withParked((store) => store.replay([parked[0], parked[2]], true));
    await this.expect(
      "kept",
      () => `the frames of ${client.id} were replayed, and have not been handled`,
      () => this.#recorded.has(names[1]) && this.#recorded.has(names[3]),
    );
    if (this.#recorded.has(names[2])) this.checker.breach("once", `a frame of ${client.id} was dropped, and handled`);
  }
}

const unlessDropped = (client) => (error) => (client.isExcused ? undefined : Promise.reject(error));
