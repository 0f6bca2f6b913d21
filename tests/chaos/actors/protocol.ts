// Every callback of an actor is one numbered step, which it reports to the observer. A step may carry out one command.
import { setTimeout as sleep } from "node:timers/promises";
import { defineProtocol, jsonLines } from "@halfsync/api";
import { now, OBSERVER } from "../observer.ts";
import { WINDOW } from "./expectations.ts";

/** Each gets the actor, where its posts come from, and an id that no other step has. */
const COMMANDS = {
  count() {},
  say: ({ actor }) => actor.to({ actor: actor.name }).send(["said", ++actor.state.said]),
  post: ({ sender, id }, target, command) => sender.to({ actor: target }).post({ id, command }),
  set: ({ actor }, name, ms) => actor.setTimer(name, ms),
  clear: ({ actor }, name) => actor.clearTimer(name),
  keep: ({ actor, id }, ttlMs) => actor.deliver(["mail", id], { id, ttlMs: ttlMs ?? Infinity }),
  deliver: ({ sender, id }, target, ttlMs) =>
    sender.to({ actor: target }).deliver(["mail", id], { id, ttlMs: ttlMs ?? Infinity }),
  ack: ({ actor }, id) => actor.ack(id),
  cancel: ({ sender }, target, id) => sender.to({ actor: target }).cancel(id),
  /** The counters are put back, so that the steps go on being numbered. */
  reset({ actor }) {
    const state = { ...actor.state };
    actor.delete();
    actor.state = state;
  },
};

/** Some steps await between reading the state and writing it, and some fail after they have done all their work. */
function step(actor, frame, cause, command = ["count"], sender = actor) {
  const startedAt = now();
  const number = actor.state.steps + 1;
  const finish = () => {
    const [verb, ...values] = command;
    const isFailing = frame.attempt === 1 && startedAt % 101 === 0;
    actor.state.steps = number;
    COMMANDS[verb]({ actor, sender, id: `${actor.name}.${number}` }, ...values);
    const { name, connections } = actor;
    const entry = { name, number, startedAt, endedAt: now(), connections, cause, command, isFailing };
    actor.to(OBSERVER).send(`step ${JSON.stringify(entry)}`);
    if (isFailing) throw new Error("The first attempt fails.");
    return number;
  };
  return startedAt % 23 === 0 ? sleep(startedAt % 20).then(finish) : finish();
}

export const actors = defineProtocol({
  listen: [{ port: 0 }],
  codec: jsonLines(),
  retry: () => 50,
  state: () => ({ login: undefined }),
  actor: {
    state: () => ({ steps: 0, said: 0 }),
    mailbox: { window: WINDOW, ackTimeoutMs: 400 },
    onMessage: (actor, { id, command }, frame) => step(actor, frame, ["message", id], command),
    onTimer: (actor, name, frame) => step(actor, frame, ["timer", name], name === "loud" ? ["say"] : undefined),
    onSettled: (actor, { id, outcome, timesSent }, frame) => step(actor, frame, ["settled", id, outcome, timesSent]),
  },
  onAttach(conn, frame) {
    conn.send(["attached", conn.id, conn.actor.state.said]);
    return step(conn.actor, frame, ["attach", conn.id, conn.state.login]);
  },
  onFrame(conn, [number, command], frame) {
    if (number === 0) {
      conn.state.login = command;
      return conn.attach(command.name, { exclusive: command.isExclusive });
    }
    conn.send(["reply", number]);
    return step(conn.actor, frame, ["frame", conn.id, number], command, conn);
  },
  onClose: (conn, reason, frame) => conn.actor && step(conn.actor, frame, ["close", conn.id, reason]),
});
