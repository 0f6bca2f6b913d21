import {
  type AddressedEffect,
  type Claim,
  type ClientPort,
  type ParcelBuilder,
  packMail,
  type Receipt,
  type Series,
} from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";

const LETTERS_PER_POST = 1000;
const BYTES_PER_POST = 2 ** 20;

/** What one call of a client asks for. */
export interface Letter {
  effects: AddressedEffect<ParcelBuilder>[];
  receipts: Receipt[];
  /** The letter is posted only if this succeeds. */
  claim?: Claim;
}

interface Waiting extends Omit<PromiseWithResolvers<void>, "promise"> {
  /** A promise holds the letter's place while it is being written. It gives nothing if that failed. */
  letter: Letter | Promise<Letter | undefined>;
}

type Ready = Waiting & { letter: Letter };

export const tokenInUse = () =>
  new HalfsyncError("HS_TOKEN_IN_USE", "Another ask is waiting on this token. Wait for it, or use another token.");

/** Posts letters in order. Those of one turn, and those that gather while a post is on its way, share the next. */
export class Outbox {
  readonly #series: Series;
  readonly #port: Promise<ClientPort>;
  #waiting: Waiting[] = [];
  #posts = 0;
  #isPosting = false;

  constructor(series: Series, port: Promise<ClientPort>) {
    this.#series = series;
    this.#port = port;
  }

  /** Resolves once the broker has the letter. */
  post(letter: Letter | Promise<Letter>): Promise<void> {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const held = letter instanceof Promise ? letter.catch((error) => void reject(error)) : letter;
    this.#waiting.push({ letter: held, resolve, reject });
    if (!this.#isPosting) setImmediate(() => void this.#postAll());
    this.#isPosting = true;
    return promise;
  }

  async #postAll(): Promise<void> {
    while (this.#waiting.length > 0) {
      const taken = this.#waiting;
      this.#waiting = [];
      try {
        for await (const batch of batches(taken)) await this.#post(await this.#port, batch);
      } catch (error) {
        // What waits behind a failure fails with it, so that no later message arrives in place of an earlier one.
        for (const { reject } of taken.concat(this.#waiting.splice(0))) reject(error);
      }
    }
    this.#isPosting = false;
  }

  async #post(port: ClientPort, batch: Ready[]): Promise<void> {
    const claims = batch.flatMap(({ letter }) => letter.claim ?? []);
    const outcomes = (claims.length > 0 ? await port.claim(claims) : []).values();
    const letters: Letter[] = [];
    for (const { letter, reject } of batch) {
      if (!letter.claim || outcomes.next().value) letters.push(letter);
      else reject(tokenInUse());
    }
    const effects = letters.flatMap((letter) => letter.effects);
    const receipts = letters.flatMap((letter) => letter.receipts);
    if (letters.length > 0) await port.post(this.#series, ++this.#posts, packMail(effects, receipts));
    for (const { resolve } of batch) resolve();
  }
}

async function* batches(waiting: Waiting[]): AsyncGenerator<Ready[]> {
  let batch: Ready[] = [];
  let bytes = 0;
  for (const each of waiting) {
    const letter = each.letter instanceof Promise ? await each.letter : each.letter;
    if (!letter) continue;
    batch.push({ ...each, letter });
    for (const effect of letter.effects) if ("parcel" in effect) bytes += effect.parcel.size;
    if (batch.length < LETTERS_PER_POST && bytes < BYTES_PER_POST) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
