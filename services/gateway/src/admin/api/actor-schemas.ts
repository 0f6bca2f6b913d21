import { accepted, failures, limit, list, message, only, record, text, timeoutMs } from "./schema-parts.ts";

const name = text("The actor's name.");
const protocol = text("The actor's protocol. It is needed when several have actors.");
const to = only({ actor: name, protocol }, ["actor"]);
const id = text("The delivery's id.");

const count = (description: string) => ({ type: "integer", description });
const time = (what: string) => ({ type: "number", description: `${what}, in milliseconds since 1970.` });
const orNever = (number: object) => [number, { type: "string", enum: ["Infinity"] }];
const each = (description: string, properties: object) => ({ type: "array", items: record(description, properties) });

export const POST = {
  operationId: "post",
  summary: "Have an actor's onMessage run",
  body: only(
    {
      to,
      message: { description: "The message for `onMessage`: any JSON value. Give this or `base64`." },
      base64: { ...message.base64, description: "Bytes for `onMessage`." },
      wait: { type: "boolean", description: "Respond only when `onMessage` has run and is committed." },
      timeoutMs,
    },
    ["to"],
  ),
  response: {
    200: record("With `wait`: the result.", { result: { description: "What `onMessage` returned." } }),
    202: accepted,
    ...failures("HS_BAD_MESSAGE", "HS_BAD_STATE", "HS_CALLBACK_FAILED", "HS_FULL", "HS_NO_ANSWER"),
  },
};

export const DELIVER = {
  operationId: "deliver",
  summary: "Keep a message in an actor's mailbox until it is acknowledged, expires or is cancelled",
  body: only(
    {
      to,
      ...message,
      id: text("The delivery's id. One that is already waiting is ignored, so a request may be repeated."),
      ttlMs: { anyOf: orNever({ type: "number", minimum: 0 }), description: "For how long it is offered." },
    },
    ["to", "id", "ttlMs"],
  ),
  response: { 202: accepted, ...failures("HS_BAD_MESSAGE", "HS_BAD_STATE", "HS_FULL") },
};

export const CANCEL = {
  operationId: "cancel",
  summary: "Settle a delivery as cancelled, if it still waits",
  body: only({ to, id }, ["to", "id"]),
  response: { 202: accepted, ...failures() },
};

export const GIVE_UP = {
  operationId: "giveUp",
  summary: "End the retries of the events that are failing at an actor or a connection",
  body: only(
    { to: only({ actor: name, protocol, connection: text("A connection's id. Give this or `actor`.") }), timeoutMs },
    ["to"],
  ),
  response: {
    200: record("Each is tried once more, and given up if that fails.", { events: count("How many were failing.") }),
    ...failures("HS_NO_ANSWER"),
  },
};

export const PARK = {
  operationId: "park",
  summary: "Park the posts that wait for an actor",
  body: only({ to, timeoutMs }, ["to"]),
  response: {
    200: record("They are parked.", { parked: count("How many there were.") }),
    ...failures("HS_NO_ANSWER"),
  },
};

export const ERASE = {
  operationId: "erase",
  summary: "Close an actor's connections, and forget its state, timers and mailbox",
  body: only({ to, timeoutMs }, ["to"]),
  response: {
    200: record("Nothing is kept for the actor.", {}),
    ...failures("HS_NO_ANSWER"),
  },
};

export const ACTORS = {
  operationId: "listActors",
  summary: "List the names of the stored actors, in no order",
  querystring: only({
    protocol,
    limit: { ...limit, description: "Roughly how many a page has." },
    cursor: text("The `next` of the page before."),
  }),
  response: {
    200: record("One page. An actor that is stored throughout is on at least one.", {
      protocol: text("Their protocol."),
      actors: list("Their names."),
      next: text("The cursor of the next page. Only the last page has none."),
    }),
    ...failures(),
  },
};

export const ACTOR = {
  operationId: "showActor",
  summary: "Show an actor's state, timers and mailbox",
  querystring: only({ name, protocol }, ["name"]),
  response: {
    200: record("The actor as of its last commit.", {
      protocol: text("The name of its protocol."),
      name,
      state: { description: "As it is stored. It is null until a callback has read it." },
      stateVersion: count("The `stateVersion` that wrote the state."),
      connections: list("The ids of the attached connections."),
      waiting: list("The ids of those whose `onAttach` has yet to run."),
      timers: each("A timer. The earliest is first.", { name: text("Its name."), dueAt: time("When it fires") }),
      deliveries: count("How many messages its mailbox holds."),
      mailbox: each("One of the first 100 of them, or of those within 1 MiB.", {
        id,
        encoded: { description: "What the codec made of it: text, or `{ base64 }`." },
        expiresAt: { anyOf: orNever(time("When it expires")) },
        timesSent: count("How often it has been sent."),
      }),
      inboxBytes: count("The size of the posts, deliveries and cancels that wait for a worker."),
      retrying: each("A source whose next event has failed.", {
        source: text("The connection, timer, actor, client or request that the event came from."),
        callback: text("The callback that failed."),
        error: text("The first 200 characters of its error's message."),
        attempts: count("How often it has failed."),
        nextAt: time("When it is tried again"),
      }),
    }),
    ...failures("HS_NOT_FOUND"),
  },
};
