import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { LineClient } from "../harness/client.ts";
import { frame } from "./frames.ts";

const GAP_MS = 20;

async function exchange(client, request, timeoutMs?) {
  client.socket.write(request);
  assert.equal(await client.next(timeoutMs), '"ok"');
}

/** Connects, has one frame answered, and disconnects. */
export async function requestOnce(gateway, protocol, request = frame("ping"), timeoutMs?) {
  const client = await LineClient.connect(gateway.port(protocol));
  try {
    await exchange(client, request, timeoutMs);
  } finally {
    client.destroy();
  }
}

/** A client that keeps sending one ping at a time, and times each. */
export class QuietClient {
  waitsMs = [];
  /** Why it stopped, if it was closed or not answered. */
  error;
  #client;
  #isStopping = false;
  #stopped;

  static async connect(deployment, protocol) {
    const quiet = new QuietClient();
    quiet.#client = await deployment.connect(protocol);
    await exchange(quiet.#client, frame("ping"));
    return quiet;
  }

  start() {
    this.#stopped = this.#ping().catch((error) => {
      this.error = error;
    });
  }

  /** Resolves once its last ping has been answered, or has failed. */
  stop() {
    this.#isStopping = true;
    return this.#stopped;
  }

  get figures() {
    const sorted = this.waitsMs.toSorted((a, b) => a - b);
    return { p99Ms: sorted[Math.ceil(sorted.length * 0.99) - 1], worstMs: sorted.at(-1) };
  }

  async #ping() {
    while (!this.#isStopping) {
      const sentAt = performance.now();
      await exchange(this.#client, frame("ping"), 120_000);
      this.waitsMs.push(performance.now() - sentAt);
      await sleep(GAP_MS);
    }
  }
}
