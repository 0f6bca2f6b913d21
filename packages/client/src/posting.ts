import { currentConnection } from "@halfsync/app";
import type { Series } from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import { within } from "@halfsync/host/clock";
import { activeSpan } from "@halfsync/host/opentelemetry";
import {
  type ActorEventBodies,
  type ActorEventKind,
  type Answer,
  actorEvent,
  encodeActorEvent,
  encodeTrace,
  type Trace,
} from "@halfsync/wire";
import type { BrokerClient } from "./broker-client.ts";
import { checkTimeout } from "./sending.ts";

/** One actor. */
export interface ActorAddress {
  protocol: string;
  actor: string;
}

export interface PostOptions {
  /** Resolve only when the actor has handled it, with the result. */
  wait?: boolean | undefined;
  timeoutMs?: number | undefined;
  /** Events of one source keep their order. By default it is the client. */
  source?: string | undefined;
  /** `control` is for what frees memory: it passes a full Redis, and the client's earlier messages. */
  series?: Series;
  /** By default it is the span that the caller runs in. */
  trace?: Trace | undefined;
}

/** Sends an event to an actor. It resolves once the broker has that, or with `wait` once it has been handled. */
export async function postEvent<Kind extends ActorEventKind>(
  brokerClient: BrokerClient,
  { protocol, actor }: ActorAddress,
  kind: Kind,
  body: ActorEventBodies[Kind],
  {
    wait,
    timeoutMs: givenMs,
    source = brokerClient.id,
    series = "messages",
    trace = encodeTrace(activeSpan()),
  }: PostOptions = {},
): Promise<unknown> {
  const timeoutMs = checkTimeout(givenMs);
  if (wait) refuseWhileHolding();
  const id = brokerClient.nextId();
  const event = encodeActorEvent(actorEvent(kind, id, body, { client: wait ? brokerClient.id : "", trace }));
  const request = { effects: [], receipts: [], post: { protocol, actor, source, kind, event } };
  if (!wait) return brokerClient[series].post(request);

  const answered = Promise.withResolvers<Answer>();
  brokerClient.waiters.set(id, { onAnswer: answered.resolve });
  try {
    await Promise.all([brokerClient[series].post(request), brokerClient.port.then((port) => port.listen())]);
    if (!(await within(timeoutMs, answered.promise, brokerClient.clock))) {
      const advice =
        "It is still queued, and will be handled. Check that a worker runs, and that the actor's callbacks succeed.";
      throw new HalfsyncError("HS_NO_ANSWER", `The actor did not handle it within ${timeoutMs} ms. ${advice}`);
    }
    const { value, error } = await answered.promise;
    if (error !== undefined) throw new HalfsyncError("HS_CALLBACK_FAILED", error);
    return value;
  } finally {
    brokerClient.waiters.delete(id);
  }
}

/** Two actors that waited for each other would both be stuck, and that cannot be detected in advance. So no holder may wait. */
function refuseWhileHolding(): void {
  const own = currentConnection.getStore();
  if (own?.actorName === undefined || own.isFinished) return;
  const advice = "Use to({ actor }).post, and have the other actor post its answer back.";
  throw new HalfsyncError("HS_ASK_SELF", `A callback that holds an actor cannot wait for a post. ${advice}`);
}
