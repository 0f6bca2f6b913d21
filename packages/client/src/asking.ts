import { currentConnection } from "@halfsync/app";
import type { Caller } from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import { type Address, type Answer, askToken, checkName, randomId } from "@halfsync/wire";
import type { AddressedMessages } from "./addressing.ts";
import type { BrokerClient, Waiter } from "./broker-client.ts";
import { watchForClose } from "./close-watch.ts";
import { tokenInUse } from "./request-queue.ts";
import { checkTimeout, outcomeOf, requestOf } from "./sending.ts";
import type { AskOptions } from "./types.ts";

export async function ask(
  brokerClient: BrokerClient,
  copies: AddressedMessages[],
  options: AskOptions | undefined,
): Promise<unknown> {
  const token = checkName("token", options?.token);
  const timeoutMs = checkTimeout(options?.timeoutMs);
  const asked = new Map(copies.map(({ to }) => [askToken(to.protocol, token), to]));
  const tokens = [...asked.keys()];
  for (const { to } of copies) refuseSelf(to);
  const caller = currentCaller();
  const { waiters } = brokerClient;
  if (tokens.some((each) => waiters.has(each) && !isRetryOf(waiters.get(each)?.caller, caller))) throw tokenInUse();

  const result = Promise.withResolvers<unknown>();
  // The outcome may overtake the broker's own reply to the post.
  result.promise.catch(() => {});
  const expected = copies.map(({ to }) => brokerClient.expect(to));
  const outcome = outcomeOf(expected);
  const asker: Waiter = {
    caller,
    onAnswer(answer) {
      if (isAddressed(asked.get(answer.token) as Address, answer)) return result.resolve(answer.value);
      // Who is in a group is known only from the outcome, which an answer can overtake.
      void outcome.then(({ written }) => written.includes(answer.connection) && result.resolve(answer.value));
    },
  };
  for (const each of tokens) waiters.set(each, asker);
  let isOver = false;
  let stopWatching: (() => void) | undefined;
  let cancelTimeout: (() => void) | undefined;
  outcome.then(({ written }) => {
    if (written.length === 0) result.reject(offlineError());
    else if (!isOver)
      stopWatching = watchForClose(brokerClient, [...asked.values()], written, () => result.reject(closedError()));
  }, result.reject);

  try {
    const request = requestOf(
      copies,
      expected.map((each) => each.receipt),
    );
    request.claim = { tokens, ms: timeoutMs, caller };
    await brokerClient.messages.post(request);
    cancelTimeout = brokerClient.clock.after(timeoutMs, () => result.reject(noAnswer(timeoutMs)));
    return await result.promise;
  } finally {
    isOver = true;
    cancelTimeout?.();
    stopWatching?.();
    for (const { forget } of expected) forget();
    await brokerClient.release(tokens, asker);
  }
}

const runIds = new WeakMap<object, string>();

/** The callback that is running, if any. */
function currentCaller(): Caller | undefined {
  const own = currentConnection.getStore();
  if (!own || own.isFinished) return undefined;
  const run = runIds.get(own) ?? randomId();
  runIds.set(own, run);
  return { event: `${own.id}.${own.reached}`, run };
}

function isRetryOf(earlier: Caller | undefined, later: Caller | undefined): boolean {
  return earlier !== undefined && earlier.event === later?.event && earlier.run !== later.run;
}

function noAnswer(timeoutMs: number): HalfsyncError {
  const advice = "Check that a callback of that connection calls conn.answer with this token.";
  return new HalfsyncError("HS_NO_ANSWER", `No answer came within ${timeoutMs} ms. ${advice}`);
}

const closedError = () =>
  new HalfsyncError(
    "HS_CLOSED",
    "The connection that took the request closed without answering. It may have acted on it. Ask again when it is back.",
  );

const offlineError = () =>
  new HalfsyncError("HS_OFFLINE", "No connection of the target is online to take the request. Ask when it is back.");

/** A user or an actor may answer from a newer connection than the one that took the request. */
function isAddressed(
  { connections, users, actors, except }: Address,
  who: Pick<Answer, "connection" | "user" | "actor">,
): boolean {
  if (except?.includes(who.connection)) return false;
  if (who.actor !== undefined && actors?.includes(who.actor)) return true;
  return Boolean(connections?.includes(who.connection) || (who.user !== undefined && users?.includes(who.user)));
}

function refuseSelf(to: Address): void {
  const own = currentConnection.getStore();
  if (!own || own.isFinished || own.protocolName !== to.protocol) return;
  const holdsActor = own.actorName !== undefined && to.actors?.includes(own.actorName);
  if (!holdsActor && !isAddressed(to, { connection: own.id, user: own.user })) return;
  throw new HalfsyncError(
    "HS_ASK_SELF",
    `A callback of ${own.id} asked its own ${holdsActor ? "actor" : "connection"}, whose answer cannot be handled until that callback returns. ` +
      "Use conn.send, and handle the reply in onFrame.",
  );
}
