import type { Claim, ClientPort, Series } from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import { CallQueue } from "@halfsync/host/one-at-a-time";
import {
  type AddressedEffect,
  encodeActorOps,
  type MessagesBuilder,
  type Post,
  packRemoteEffects,
  pushPosts,
  type Receipt,
} from "@halfsync/wire";
import { PostRoom } from "./post-room.ts";

const REQUESTS_PER_POST = 1000;
const BYTES_PER_POST = 2 ** 20;

/** What one call of a client asks for. */
export interface ClientRequest {
  effects: AddressedEffect<MessagesBuilder>[];
  receipts: Receipt[];
  /** The request is posted only if this succeeds. */
  claim?: Claim;
  /** An event for an actor. It is refused if that would add to something that is full. */
  post?: Post;
}

interface Waiting extends Omit<PromiseWithResolvers<void>, "promise"> {
  /** A promise keeps the place of a request that is still being prepared. It gives undefined if that failed. */
  request: ClientRequest | Promise<ClientRequest | undefined>;
}

type Ready = Waiting & { request: ClientRequest };

export const tokenInUse = () =>
  new HalfsyncError("HS_TOKEN_IN_USE", "Another ask is waiting on this token. Wait for it, or use another token.");

/** Posts requests in order. Those of one turn, and those that gather while a post is on its way, share the next. */
export class RequestQueue {
  readonly #series: Series;
  readonly #port: Promise<ClientPort>;
  readonly #room = new PostRoom();
  readonly #waiting = new CallQueue<Waiting>((taken) => this.#postAll(taken), Infinity);
  #posts = 0;

  constructor(series: Series, port: Promise<ClientPort>) {
    this.#series = series;
    this.#port = port;
  }

  /** Resolves once the broker has the request. */
  post(request: ClientRequest | Promise<ClientRequest>): Promise<void> {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const held = request instanceof Promise ? request.catch((error) => void reject(error)) : request;
    this.#waiting.add({ request: held, resolve, reject });
    return promise;
  }

  async #postAll(taken: Waiting[]): Promise<void> {
    try {
      for await (const batch of batches(taken)) await this.#post(await this.#port, batch);
    } catch (error) {
      // What waits behind a failure fails with it, so that no later message arrives in place of an earlier one.
      for (const { reject } of taken.concat(this.#waiting.clear())) reject(error);
    }
  }

  async #post(port: ClientPort, batch: Ready[]): Promise<void> {
    if (batch.some(({ request }) => request.post)) await this.#room.refresh(port);
    let left = batch.filter(({ request, reject }) => {
      const refusal = request.post && this.#room.take(request.post);
      if (refusal) reject(refusal);
      return !refusal;
    });
    // A post with a refused claim is made again without that. It keeps its number, in case a late copy gets through.
    this.#posts++;
    while (left.length > 0) {
      const claimants = left.filter(({ request }) => request.claim);
      const refused = new Set((await this.#send(port, left)).map((at) => claimants[at] as Ready));
      if (refused.size === 0) break;
      for (const { reject } of refused) reject(tokenInUse());
      left = left.filter((each) => !refused.has(each));
    }
    for (const { resolve } of left) resolve();
  }

  #send(port: ClientPort, batch: Ready[]): Promise<number[]> {
    const all: ClientRequest = { effects: [], receipts: [] };
    const [claims, posts]: [Claim[], Post[]] = [[], []];
    for (const { request } of batch) {
      all.effects.push(...request.effects);
      all.receipts.push(...request.receipts);
      if (request.claim) claims.push(request.claim);
      if (request.post) posts.push(request.post);
    }
    const remote = packRemoteEffects(all.effects, all.receipts);
    return port.post(this.#series, this.#posts, remote, encodeActorOps(pushPosts([], posts)), claims);
  }
}

async function* batches(waiting: Waiting[]): AsyncGenerator<Ready[]> {
  let batch: Ready[] = [];
  let bytes = 0;
  for (const each of waiting) {
    const request = each.request instanceof Promise ? await each.request : each.request;
    if (!request) continue;
    batch.push({ request, resolve: each.resolve, reject: each.reject });
    for (const effect of request.effects) if ("messages" in effect) bytes += effect.messages.size;
    bytes += request.post?.event.length ?? 0;
    if (batch.length < REQUESTS_PER_POST && bytes < BYTES_PER_POST) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
