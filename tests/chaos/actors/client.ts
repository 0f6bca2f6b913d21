import { connectLines } from "../line-socket.ts";

/** One connection that attaches to an actor, and the checks on what comes back to it. */
export class ActorClient {
  /** Known once it has attached. */
  id;
  sent = 0;
  answered = 0;
  /** Its gateway was disrupted, or a newer login replaces it, so it may be dropped. */
  isExcused = false;
  isLeaving = false;
  hasEnded = false;
  #ended = Promise.withResolvers();
  ended = this.#ended.promise;
  #socket;
  #checker;
  #login;
  #onMail;
  #lastSaid;

  /** It does not wait for the attach, so its first commands arrive in the same run as its login. */
  constructor(port, login, checker, onMail) {
    this.#checker = checker;
    this.#login = login;
    this.#onMail = onMail;
    this.#socket = connectLines(
      port,
      (line) => this.#onMessage(JSON.parse(line)),
      () => this.#onEnd(),
    );
    this.#socket.write(`${JSON.stringify([0, login])}\n`);
  }

  get #name() {
    return `${this.id ?? "a connection"} of ${this.#login.name}`;
  }

  send(commands) {
    if (this.isLeaving || this.hasEnded) return;
    this.#socket.write(commands.map((command) => `${JSON.stringify([++this.sent, command])}\n`).join(""));
  }

  /** Closes its own side. It is still owed every reply. */
  leave() {
    this.isLeaving = true;
    this.#socket.end();
  }

  destroy() {
    this.hasEnded = true;
    this.#socket.removeAllListeners("close").destroy();
  }

  #onMessage([kind, value, said]) {
    if (kind === "attached" && !this.id) [this.id, this.#lastSaid] = [value, said];
    else if (kind === "reply") this.#onReply(value);
    else if (kind === "said") this.#onSaid(value);
    else if (kind === "mail") this.#onMail(value);
    else this.#checker.breach("once", `${this.#name} got "${kind} ${value}"`);
  }

  #onReply(number) {
    if (number !== this.answered + 1) {
      this.#checker.breach("actor", `${this.#name} got reply ${number} after ${this.answered}`);
    }
    this.answered = number;
    this.#checker.totals.frames++;
  }

  /** A member hears all that its actor says from its attach on. Once it has half-closed, it is offline to others. */
  #onSaid(number) {
    if (this.isLeaving ? number <= this.#lastSaid : number !== this.#lastSaid + 1) {
      this.#checker.breach("actor", `${this.#name} heard message ${number} after ${this.#lastSaid}`);
    }
    this.#lastSaid = number;
  }

  #onEnd() {
    this.hasEnded = true;
    this.#ended.resolve();
    if (this.isExcused) return;
    if (!this.isLeaving) this.#checker.breach("disposable", `${this.#name} was dropped`);
    else if (this.answered < this.sent) {
      this.#checker.breach("kept", `${this.#name} ended with ${this.answered} of ${this.sent} replies`);
    }
  }
}
