import { type App, encodeDelivery } from "@halfsync/app";
import { snapshot } from "@halfsync/app/snapshot";
import type { Broker } from "@halfsync/broker";
import {
  type ActorAddress,
  type BrokerClient,
  eraseActor,
  giveUpAtActor,
  giveUpAtConnection,
  inspectActor,
  jsonable,
  parkPosts,
  postEvent,
} from "@halfsync/client";
import { HalfsyncError } from "@halfsync/errors";
import { checkDelivery, checkName, randomId, traceOfHeaders } from "@halfsync/wire";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { ActorProtocols } from "./actor-protocols.ts";
import { ACTOR, ACTORS, CANCEL, DELIVER, ERASE, GIVE_UP, PARK, POST } from "./actor-schemas.ts";
import { LARGEST_BODY } from "./errors.ts";
import { type Message, messageOf } from "./message.ts";

type Addressed<Fields> = { Body: { to: { actor: string; protocol?: string } } & Fields };
type Post = Addressed<Message & { wait?: boolean; timeoutMs: number }>;
type Deliver = Addressed<Message & { id: string; ttlMs: number | "Infinity" }>;
type GiveUp = { Body: { to: { actor?: string; protocol?: string; connection?: string }; timeoutMs: number } };
type Paging = { Querystring: { protocol?: string; limit: number; cursor?: string } };

const originOf = (headers: FastifyRequest["headers"]) => ({ source: randomId(), trace: traceOfHeaders(headers) });

/** The routes for one actor, online or not. Each request is a source of its own, so one that fails holds up no other. */
export function addActorRoutes(api: FastifyInstance, app: App, broker: Broker, brokerClient: BrokerClient): void {
  const protocols = new ActorProtocols(app, broker);
  const bodyLimit = LARGEST_BODY;
  const addressOf = async (to: { actor: string; protocol?: string | undefined }): Promise<ActorAddress> => ({
    actor: checkName("actor's name", to.actor),
    protocol: await protocols.resolve(to.protocol),
  });

  api.post<Post>("/post", { schema: POST, bodyLimit }, async ({ body, headers }, reply) => {
    const { wait, timeoutMs } = body;
    const message = snapshot(messageOf(body), "message");
    const options = { wait, timeoutMs, ...originOf(headers) };
    const result = await postEvent(brokerClient, await addressOf(body.to), "post", message, options);
    return wait ? { result: jsonable(result) } : reply.code(202).send({});
  });

  api.post<Deliver>(
    "/deliver",
    { schema: DELIVER, bodyLimit, preValidation: checkTtl },
    async ({ body, headers }, reply) => {
      const options = checkDelivery({ id: body.id, ttlMs: Number(body.ttlMs) });
      const message = snapshot(messageOf(body), "message");
      const to = await addressOf(body.to);
      // Encoding it here refuses a bad message at once. Only a worker has the codec of a protocol that is newer than this gateway.
      const content = Object.hasOwn(app.protocols, to.protocol)
        ? { encoded: encodeDelivery(app, to.protocol, message) }
        : { message };
      await postEvent(brokerClient, to, "deliver", { ...options, ...content }, originOf(headers));
      return reply.code(202).send({});
    },
  );

  api.post<Addressed<{ id: string }>>("/cancel", { schema: CANCEL }, async ({ body, headers }, reply) => {
    const id = checkName("delivery's id", body.id);
    await postEvent(brokerClient, await addressOf(body.to), "cancel", id, originOf(headers));
    return reply.code(202).send({});
  });

  api.post<GiveUp>("/give-up", { schema: GIVE_UP }, async ({ body: { to, timeoutMs } }) => {
    const { actor, protocol, connection } = to;
    if (actor !== undefined && connection === undefined)
      return { events: await giveUpAtActor(brokerClient, await addressOf({ actor, protocol }), timeoutMs) };
    if (connection !== undefined && actor === undefined)
      return { events: await giveUpAtConnection(brokerClient, broker, connection, timeoutMs) };
    throw new HalfsyncError("HS_BAD_ARGUMENT", "body.to needs either actor or connection.");
  });

  api.post<Addressed<{ timeoutMs: number }>>("/park", { schema: PARK }, async ({ body: { to, timeoutMs } }) => ({
    parked: await parkPosts(brokerClient, await addressOf(to), timeoutMs),
  }));

  api.post<Addressed<{ timeoutMs: number }>>("/erase", { schema: ERASE }, async ({ body: { to, timeoutMs } }) => {
    await eraseActor(brokerClient, await addressOf(to), { timeoutMs, source: randomId(), series: "control" });
    return {};
  });

  api.get<Paging>("/actors", { schema: ACTORS }, async ({ query: { protocol: named, limit, cursor } }) => {
    const protocol = await protocols.resolve(named);
    const after = cursor === undefined ? undefined : readCursor(protocol, cursor);
    const { names, next } = await broker.actors.list(protocol, after, limit);
    return { protocol, actors: names, next: next === undefined ? undefined : cursorOf(protocol, next) };
  });

  // A name is any text, such as "..", so it cannot be a part of the path.
  api.get<{ Querystring: { name: string; protocol?: string } }>("/actor", { schema: ACTOR }, async ({ query }) => {
    const info = await inspectActor(broker.actors, await addressOf({ actor: query.name, protocol: query.protocol }));
    if (!info)
      throw new HalfsyncError(
        "HS_NOT_FOUND",
        "Nothing is kept for this actor. /v1/actors lists those that are stored.",
      );
    return jsonable(info);
  });
}

/** `JSON.stringify` turns Infinity into null, which the schema's validator would turn into 0: a message that expires at once. */
async function checkTtl({ body }: FastifyRequest): Promise<void> {
  const { ttlMs } = Object(body);
  if ((typeof ttlMs === "number" && ttlMs >= 0) || ttlMs === "Infinity") return;
  throw new HalfsyncError("HS_BAD_ARGUMENT", 'body.ttlMs must be a number of milliseconds, or the text "Infinity".');
}

/** The broker's own cursor is wrapped, so that one that is cut short or of another protocol is noticed. */
const cursorOf = (protocol: string, after: string) => Buffer.from(`${protocol}@${after}@`).toString("base64url");

function readCursor(protocol: string, cursor: string): string {
  const after = Buffer.from(cursor, "base64url")
    .toString()
    .slice(protocol.length + 1, -1);
  if (cursorOf(protocol, after) === cursor) return after;
  throw new HalfsyncError("HS_BAD_ARGUMENT", `cursor is not the \`next\` of a page of the actors of ${protocol}.`);
}
