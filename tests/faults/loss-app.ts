import { once } from "node:events";
import { LossRig } from "../harness/loss-rig.ts";
import { until } from "../harness/until.ts";

/** Starts a rig whose protocol does what each line names. `seen` has what its callbacks have noted, committed or not. */
export async function start(t) {
  const seen = [];
  const verbs = {
    say: (conn, text) => conn.send(text),
    keep(conn, text) {
      conn.state.kept = text;
      conn.send(`kept ${text}`);
    },
    bind(conn, user) {
      conn.bind(user, { exclusive: true });
      conn.send("bound");
    },
    login: (conn, actor) => conn.attach(actor, { exclusive: true }),
    join: (conn, actor) => conn.attach(actor),
    who: (conn) => conn.send(`who ${conn.actor.connections}`),
    start: (conn) => conn.startTask("wait"),
    cancel: (conn) => conn.cancelTask("wait"),
  };
  const rig = await LossRig.start(t, {
    state: () => ({ kept: "" }),
    actor: {},
    tasks: {
      async wait(task) {
        await task.send("running");
        await once(task.signal, "abort");
      },
    },
    onOpen: (conn) => conn.send("opened"),
    onAttach(conn) {
      seen.push(`attach ${conn.id}`);
      conn.send("attached");
    },
    onFrame(conn, line) {
      const [verb, value] = line.split(" ");
      verbs[verb](conn, value);
    },
    onTaskEnd: (conn, _name, outcome) => conn.send(outcome),
    onClose: (conn) => void seen.push(`close ${conn.id} ${conn.state.kept}`.trim()),
  });
  return Object.assign(rig, { seen });
}

export const countOf = (link, line) => link.text.split("\r\n").filter((each) => each === line).length;

/** Waits until the link has been sent this line so many times. */
export const hears = (link, line, times = 1) =>
  until(
    () => `"${line}" ${times} times, in ${JSON.stringify(link.text)}`,
    () => countOf(link, line) >= times,
  );

/** Sends a line, and waits for a new reply. */
export function ask(link, line, reply) {
  const times = countOf(link, reply) + 1;
  link.feed(`${line}\n`);
  return hears(link, reply, times);
}

export async function opened(gateway) {
  const link = gateway.connect();
  await hears(link, "opened");
  return link;
}

/** Hangs up, and waits until the gateway has seen the close committed. */
export function hangUp(gateway, { connection }) {
  connection.link.destroy();
  return until("the close", () => !gateway.connections.has(connection.number));
}
