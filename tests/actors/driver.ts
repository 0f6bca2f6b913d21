import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { connect, lines } from "@halfsync/api";
import { AppDriver } from "../harness/app-driver.ts";
import { until } from "../harness/until.ts";

/** As much of the app as a client outside needs. */
const app = { protocols: { room: { codec: lines(), actor: { onMessage() {} } } } };

export const newName = () => randomUUID().slice(0, 8);

/** A deployment of `app.ts`, with shorthands for that app's commands. */
export class ActorDriver extends AppDriver {
  #outside;

  constructor() {
    super(new URL("./app.ts", import.meta.url), "room");
  }

  /** The app has no `onCompletion`. */
  start(options?) {
    return super.start({ completers: 0, ...options });
  }

  /** A client outside, which needs Redis. */
  get outside() {
    const { REDIS_URL: redisUrl, HALFSYNC_PREFIX: prefix } = this.deployment.env;
    this.#outside ??= connect(app, { redisUrl, prefix });
    return this.#outside;
  }

  /** A client that has attached to the actor `name`. An exclusive one replaces the earlier members. */
  async member(name, { gateway = 0, exclusive = false } = {}) {
    const client = await this.client({ gateway });
    assert.match(await client.ask(`${exclusive ? "login" : "attach"} ${name}`), /^attached/);
    return client;
  }

  /** Repeats the question until it gets this answer. */
  askUntil(client, question, answer) {
    let last;
    const check = async () => {
      last = await client.ask(question);
      return last === answer;
    };
    return until(() => `${answer}, not ${last}`, check);
  }

  async stop() {
    await this.#outside?.close();
    await super.stop();
  }
}
