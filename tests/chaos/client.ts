import { connectLines } from "./line-socket.ts";

/** One connection's numbered traffic, and the checks on all that comes back to it. */
export class Client {
  id;
  sent = 0;
  answered = 0;
  /** The reason that its close should have, once it has begun to leave. */
  closeReason;
  /** Its gateway was disrupted, so it may be dropped, and miss whatever was then on its way. */
  isExcused = false;
  hasEnded = false;
  #socket;
  #checker;
  #room;
  #said = 0;
  #waitingSince = 0;
  /** Broadcasts not yet answered, by frame; and the members that each keyed one should reach, by its number. */
  #unanswered = new Map();
  #audiences = new Map();
  /** For each sender: the first and last of its broadcasts that arrived, and the span of those that must. */
  #heard = new Map();
  #due = new Map();

  constructor(port, room, checker) {
    this.#checker = checker;
    this.#room = room;
    this.#socket = connectLines(
      port,
      (line) => this.#onLine(line.split(" ")),
      () => this.#onEnd(),
    );
  }

  get isStaying() {
    return !this.closeReason && !this.isExcused && !this.hasEnded;
  }

  /** Sends a frame for each verb, in one write. */
  send(verbs) {
    if (this.sent === this.answered) this.#waitingSince = performance.now();
    const lines = verbs.map((verb) => {
      const number = ++this.sent;
      if (verb !== "say" && verb !== "key") return `${number} ${verb}\n`;
      const broadcast = { said: ++this.#said, audience: [...this.#room.members] };
      this.#unanswered.set(number, broadcast);
      if (verb === "key") this.#audiences.set(broadcast.said, broadcast.audience);
      return `${number} ${verb} ${this.#room.name}\n`;
    });
    this.#socket.write(lines.join(""));
  }

  /** Leaves by asking the server to close, or by closing its own side. Either way it is owed every reply. */
  leave(closeReason) {
    this.closeReason = closeReason;
    if (closeReason === "server") this.send(["quit"]);
    else this.#halfCloseOnceHeard();
  }

  /** The room's members when this keyed broadcast was sent. */
  takeAudience(said) {
    const audience = this.#audiences.get(said);
    this.#audiences.delete(said);
    return audience;
  }

  /** This broadcast is known to be on its way here, if it has not yet arrived. */
  expect(sender, said) {
    const [first, last] = this.#due.get(sender) ?? [said, said];
    this.#due.set(sender, [Math.min(first, said), Math.max(last, said)]);
    if (this.hasEnded) this.#checkHeard();
  }

  destroy() {
    this.#socket.removeAllListeners("close").destroy();
  }

  #onLine([kind, ...fields]) {
    if (kind === "reply") this.#onReply(...fields);
    else if (kind === "said") this.#onBroadcast(fields[0], Number(fields[1]));
    else if (kind === "welcome" && !this.id) this.#onWelcome(fields[0]);
    else this.#checker.breach("once", `${this.id} got "${kind} ${fields.join(" ")}"`);
  }

  #onWelcome(id) {
    this.id = id;
    this.#checker.recordOf(id).client = this;
    this.send([`join ${this.#room.name}`]);
  }

  #onReply(text, frames, frameId) {
    const checker = this.#checker;
    const number = Number(text);
    if (number <= this.answered) return checker.breach("once", `${this.id} got reply ${number} twice`);
    if (number > this.answered + 1) checker.breach("order", `${this.id} got reply ${number} after ${this.answered}`);
    if (frames !== text || frameId !== `${this.id}.${text}`) {
      checker.breach("order", `frame ${number} of ${this.id} ran as ${frameId}, counting ${frames} in its state`);
    }
    this.answered = number;
    checker.totals.frames++;
    if (number === 1) this.#room.members.add(this);

    const broadcast = this.#unanswered.get(number);
    if (!broadcast) return;
    this.#unanswered.delete(number);
    for (const member of broadcast.audience) if (member.isStaying) member.expect(this.id, broadcast.said);
    const now = performance.now();
    if (!this.isExcused)
      checker.totals.longestWaitMs = Math.max(checker.totals.longestWaitMs, now - this.#waitingSince);
    this.#waitingSince = now;
  }

  #onBroadcast(sender, said) {
    const [first, last] = this.#heard.get(sender) ?? [said, said - 1];
    if (said !== last + 1) {
      this.#checker.breach(said > last ? "order" : "once", `${this.id} got ${sender}'s message ${said} after ${last}`);
    }
    this.#heard.set(sender, [first, said]);
    this.#checker.totals.broadcasts++;
    if (this.closeReason === "client") this.#halfCloseOnceHeard();
  }

  /** A connection that has half-closed is offline to others, so it first waits for the broadcasts that it is owed. */
  #halfCloseOnceHeard() {
    const isOwed = [...this.#due].some(([sender, [, to]]) => (this.#heard.get(sender)?.[1] ?? 0) < to);
    if (!isOwed && !this.#socket.writableEnded) this.#socket.end();
  }

  #onEnd() {
    const checker = this.#checker;
    this.hasEnded = true;
    this.#room.members.delete(this);
    this.#unanswered.clear();
    if (!this.isExcused && !this.closeReason) checker.breach("disposable", `${this.id} was dropped`);
    else if (!this.isExcused && this.answered < this.sent) {
      checker.breach("kept", `${this.id} ended with ${this.answered} of ${this.sent} replies`);
    }
    this.#checkHeard();
    if (this.id) checker.checkIfComplete(checker.recordOf(this.id));
  }

  #checkHeard() {
    for (const [sender, [from, to]] of this.isExcused ? [] : this.#due) {
      const [first, last] = this.#heard.get(sender) ?? [Infinity, 0];
      if (first > from || last < to)
        this.#checker.breach("kept", `${this.id} missed some of ${sender}'s ${from}-${to}`);
    }
    this.#due.clear();
  }
}
