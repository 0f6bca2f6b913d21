import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../random.ts";
import { StreamClient } from "./client.ts";
import { Follower, HISTORY_SIZE } from "./follower.ts";

const FEEDS = 2;
const SEATS = 6;
const MOST_TICKS_CONNECTED = 15;
const MOST_TOKENS = 30;

/** Followers that drop their connection and resume on any gateway, and the tasks that they start meanwhile. */
export class StreamTraffic {
  #cluster;
  #checker;
  #outside;
  /** A feed's `last` is known once it has been stopped. */
  #feeds = Array.from({ length: FEEDS }, (_, index) => ({ name: `feed-${index}`, newest: 0, last: undefined }));
  #seats = new Set();
  #running;
  #tick;
  #phase = "busy";

  constructor(cluster, checker, { seed, tick }) {
    this.#tick = tick;
    this.#cluster = cluster;
    this.#checker = checker;
    this.#outside = cluster.connectOutside("streams");
    this.#running = [
      ...this.#feeds.map((feed) => this.#runFeed(feed)),
      ...Array.from({ length: SEATS }, (_, seat) =>
        this.#fillSeat(this.#feeds[seat % FEEDS], new Random(seed, `stream seat ${seat}`)),
      ),
    ];
  }

  get progress() {
    return this.#checker.totals.tokens ?? 0;
  }

  get owed() {
    return [...this.#seats].map(({ feed, follower, client }) =>
      client?.task
        ? ["task", `a task is stuck at ${client.task.received} of ${client.task.tokens} tokens`]
        : ["resume", `a follower of ${feed.name} is stuck at ${follower.position} of ${feed.last}`],
    );
  }

  stop() {
    this.#phase = "draining";
  }

  cleanUp() {
    return Promise.all(this.#feeds.map(({ name }) => this.#outside.to({ actor: name }).delete()));
  }

  async abort() {
    this.#phase = "over";
    await Promise.all(this.#running);
    await this.#outside.close();
  }

  async #runFeed(feed) {
    const turn = async (everyMs) => {
      while (this.#phase !== "over") {
        const posted = this.#outside.to({ actor: feed.name }).post(everyMs, { wait: true, timeoutMs: 5000 });
        const newest = await posted.catch(() => this.#tick.next());
        if (newest !== undefined) return newest;
      }
    };
    await turn(this.#tick.ms / 2);
    while (this.#phase === "busy") await this.#tick.next();
    feed.last = await turn(0);
  }

  /** In the end, a follower must have had its feed's last message. */
  async #fillSeat(feed, random) {
    const seat = { feed, follower: new Follower(feed, this.#checker), client: undefined };
    const { follower } = seat;
    this.#seats.add(seat);
    const isCaughtUp = () => feed.last !== undefined && !follower.isOwed(feed.last);
    while (this.#phase !== "over" && !isCaughtUp()) {
      await sleep(random.between(0, 5 * this.#tick.ms));
      const gateway = random.pick(this.#cluster.slots.gateway);
      if (gateway.isDisrupted) continue;
      const client = new StreamClient(gateway.process.port("streams"), follower, this.#checker);
      seat.client = client;
      gateway.clients.add(client);
      client.send("follow", feed.name, follower.resume(random.oneIn(4) ? random.between(0, 2 * HISTORY_SIZE) : 0));
      await this.#useConnection(client, random, isCaughtUp);
      client.destroy();
      gateway.clients.delete(client);
    }
    this.#seats.delete(seat);
  }

  /** Most clients wait for the end of their last task. The others leave it running. */
  async #useConnection(client, random, isCaughtUp) {
    const waitsForTask = !random.oneIn(4);
    for (let left = random.between(1, MOST_TICKS_CONNECTED); !client.hasEnded && this.#phase !== "over"; left--) {
      const isBusy = this.#phase === "busy";
      const wantsToGo = isBusy ? left <= 0 && client.hasJoined : isCaughtUp();
      if (wantsToGo && !(waitsForTask && client.task)) return;
      if (!client.task && isBusy && left > 0) client.startTask(random.between(1, MOST_TOKENS));
      else if (client.task && left > 0 && random.oneIn(15)) client.cancelTask();
      await this.#tick.next();
    }
  }
}
