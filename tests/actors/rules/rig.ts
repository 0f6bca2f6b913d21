import { defineApp, text } from "@halfsync/api";
import { MemoryBroker } from "../../../packages/broker/src/memory/index.ts";
import { startApp } from "../../../packages/testing/src/index.ts";

export const DAY = 24 * 60 * 60_000;

export const ALLOW_ERRORS = { allowErrors: true };
export const codesOf = (server) => [...new Set(server.failures.map(({ error }) => error.code))];
export const count = (actor) => ++actor.state.count;

export function fail(message = "it fails") {
  throw new Error(message);
}

/** Lets `change` alter the `data` and `usage` of each job that the next rig's worker takes. */
export function alterJobs(t, change) {
  const { poller } = MemoryBroker.prototype;
  t.mock.method(MemoryBroker.prototype, "poller", function () {
    const { take } = poller.call(this);
    return { take: (...what) => take(...what).then((jobs) => jobs.map((job) => ({ ...job, ...change(job) }))) };
  });
}

/**
 * An app in the test kit whose frames and posts each name a function, so that a test says in place what a callback does.
 * Its clock starts at 0. An error with the message "final" is not retried, and any other is after a second.
 */
export async function startRig(t, protocol = {}, options = {}) {
  const scripts = [];
  const nameOf = (script) => String(scripts.push(script) - 1);
  const appOf = ({ actor, onCompletion, ...rest }) => {
    const p = {
      listen: [{ port: 1, transport: "websocket" }],
      codec: text(),
      idleTimeoutMs: Infinity,
      retry: (error) => error.message !== "final" && 1000,
      ...(!rest.onFrames && { onFrame: (conn, name, frame) => scripts[name](conn, frame) }),
      ...rest,
      actor: { state: () => ({ count: 0 }), onMessage: (own, name, frame) => scripts[name](own, frame), ...actor },
    };
    return defineApp({ protocols: { p }, onCompletion });
  };
  const server = await startApp(appOf(protocol), { now: 0, waitMs: 30_000, ...options });
  t.after(() => server.stop());

  async function connect(how) {
    const client = await server.connect("p", how);
    /** Sends a frame for each function, and waits for all that can follow. */
    function run(...each) {
      client.send(...each.map(nameOf));
      return server.settle();
    }
    return Object.assign(client, { run });
  }

  return {
    server,
    nameOf,
    connect,
    advance: server.advance,
    /** The actor that most tests use, from outside. */
    actor: server.to({ actor: "a" }),
    deploy: (next) => server.deploy(appOf(next)),
    /** Runs the function as the actor's `onMessage`. `call` also returns its result. */
    post: (script, actor = "a") => server.to({ actor }).post(nameOf(script)),
    call: (script, actor = "a") => server.to({ actor }).post(nameOf(script), { wait: true }),
    /** A client that is attached to the actor "a". */
    async member(attach = {}, how = {}) {
      const client = await connect(how);
      await client.run((conn) => conn.attach("a", attach));
      return client;
    },
  };
}
