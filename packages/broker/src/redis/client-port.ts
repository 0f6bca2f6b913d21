import type { Claim, ClientListener, ClientPort, Series } from "../client-port.ts";
import type { Mail } from "../wire/mail.ts";
import { type Link, pushList } from "./link.ts";
import { pushMail } from "./mail.ts";
import type { Patience } from "./patience.ts";
import { StreamReader } from "./stream.ts";

/** A client's way to the gateways' streams, and its own stream of replies. All its keys expire. */
export class RedisClientPort implements ClientPort {
  readonly #id: string;
  readonly #link: Link;
  readonly #patience: Patience;
  /** Replies wait in the stream, so it need not be read until one is expected. */
  #startListening: (() => void) | undefined;

  constructor(id: string, listener: ClientListener, link: Link, openLink: () => Link, patience: Patience) {
    this.#id = id;
    this.#link = link;
    this.#patience = patience;
    this.#startListening = () => {
      this.#startListening = undefined;
      const reading = openLink();
      const stream = new StreamReader(reading, link.key("client", id));
      reading.redis.once("ready", () =>
        stream.follow((kind, value) =>
          kind === "answer" ? listener.onAnswer(value) : listener.onReceipt(value.toString()),
        ),
      );
    };
  }

  async post(series: Series, number: number, mail: Mail): Promise<void> {
    if (mail.receipts.some((receipt) => receipt.client !== "")) this.#startListening?.();
    const args = pushMail([this.#id, series, number], mail);
    await this.#patience.insist(() => this.#link.script(`post-${series}`, args));
  }

  async claim(claims: Claim[]): Promise<boolean[]> {
    const args = pushList([this.#id], claims, ({ tokens, ms }) => pushList([ms], tokens, (token) => [token]));
    return (await this.#patience.insist(() => this.#link.script<number[]>("claim", args))).map(Boolean);
  }

  async release(tokens: string[]): Promise<void> {
    const args = pushList([this.#id], tokens, (token) => [token]);
    await this.#link.attempt(() => this.#link.script("unclaim", args));
  }
}
