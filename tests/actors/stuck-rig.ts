import { connect } from "../../packages/api/src/index.ts";
import { Deployment } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";
import { request, TOKEN } from "../outside/http.ts";
import app from "./stuck-app.ts";

/** A deployment of `stuck-app.ts`, with shorthands. */
export class StuckRig {
  deployment;
  outside;

  async start({ env = {}, ...options } = {}) {
    const all = { workers: 1, completers: 0, ...options, env: { HALFSYNC_API_TOKEN: TOKEN, ...env } };
    this.deployment = await Deployment.start(new URL("./stuck-app.ts", import.meta.url), all);
    const { REDIS_URL: redisUrl, HALFSYNC_PREFIX: prefix } = this.deployment.env;
    if (redisUrl) this.outside = connect(app, { redisUrl, prefix });
    return this;
  }

  async stop() {
    await this.outside?.close();
    await this.deployment.stop();
  }

  call = (...args) => request(this.deployment.gateway, ...args);
  show = (name) => this.call(`actor?${new URLSearchParams({ name })}`);

  /** A client, which is attached to the actor if one is named. */
  device = async (actor?) => {
    const client = await this.deployment.connect("device");
    const id = await client.next();
    if (actor) await client.ask(`login ${actor}`);
    return Object.assign(client, { id });
  };

  untilRetrying = (actor, count = 1) =>
    until(`${count} retries at ${actor}`, async () => (await this.show(actor)).retrying?.length === count);

  untilClosed = ({ id }) => until(`the close of ${id}`, () => this.deployment.logs.find(({ closed }) => closed === id));
}
