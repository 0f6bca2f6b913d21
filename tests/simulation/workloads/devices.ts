// Devices whose logins race, and which take commands and run tasks. They claim nothing but progress, so they can go on
// through a loss of writes.
import { setTimeout as sleep } from "node:timers/promises";
import { defineProtocol, jsonLines } from "@halfsync/api";
import { greet } from "./client.ts";
import { Workload } from "./workload.ts";

const DEVICES = 4;
const TOKEN_MS = 1500;
const DELIVER_AGAIN_MS = 5000;

const VERBS = {
  attach: (conn, name) => conn.attach(name, { exclusive: true }),
  bind(conn, name) {
    conn.bind(name, { exclusive: true });
    conn.send(["logged in"]);
  },
  ping: (conn) => conn.send(["pong"]),
  ack: (conn, id) => conn.actor.ack(id),
  start: (conn, tokens) => conn.startTask("count", tokens ?? Infinity),
  cancel: (conn) => conn.cancelTask("count"),
};

export const devices = defineProtocol({
  listen: [{ port: 0 }],
  codec: jsonLines(),
  retry: () => 200,
  actor: { mailbox: { ackTimeoutMs: 3000 } },
  tasks: {
    async count(task, tokens) {
      while ((task.state.sent ?? 0) < tokens) {
        task.state.sent = (task.state.sent ?? 0) + 1;
        await task.send(["token"]);
        await sleep(TOKEN_MS, undefined, { signal: task.signal });
      }
    },
  },
  onOpen: greet,
  onAttach: (conn) => conn.send(["logged in"]),
  onFrame: (conn, [verb, value]) => VERBS[verb](conn, value),
  onTaskEnd: (conn) => conn.send(["ended"]),
  onClose() {},
});

export class Devices extends Workload {
  #commands = 0;

  constructor(...args) {
    super("devices", ...args);
    for (let index = 0; index < DEVICES; index++) {
      const device = { name: `device-${index}`, login: index === 0 ? "bind" : "attach", client: undefined };
      void this.repeat(device.name, 3000, (random, isLast) => this.#round(device, random, isLast));
    }
  }

  async #round(device, random, isLast) {
    if (device.client && !device.client.hasEnded) await this.#use(device, random, isLast || random.oneIn(3));
    if (!isLast && device.client && random.oneIn(2)) return;
    if (random.oneIn(2)) await this.#logInAndHangUp(device, random);
    await this.#logIn(device, random);
    await this.#use(device, random, false);
    if (isLast || random.oneIn(4)) device.client.leave();
  }

  async #logInAndHangUp({ name, login }, random) {
    const client = await this.connect(random);
    client.send(login, name);
    setTimeout(() => client.leave(), random.between(1, 50));
    await sleep(random.between(0, 100));
  }

  /** The older connection is left open, as by a device that has lost its network. */
  async #logIn(device, random) {
    const { name, login, client: older } = device;
    const client = await this.connect(random, { command: (id, own) => own.send("ack", id) });
    device.client = client;
    client.send(login, name);
    await this.expect(
      "progress",
      () => `the login of ${client.id ?? "a new client"} as ${name} has not ended`,
      () => client.hasEnded || client.got("logged in").length > 0,
    );
    await this.expect(
      "progress",
      () => `${older.id} was not closed by the newer login of ${client.id} as ${name}`,
      () => client.hasEnded || !older || older.hasEnded || older.isExcused,
    );
    older?.leave();
  }

  async #use({ name, login, client }, random, takesCommand) {
    const pongs = client.got("pong").length;
    client.send("ping");
    await this.expectMessages(client, "pong", pongs + 1);
    if (takesCommand && login === "attach") await this.#command(name, client);
    if (random.oneIn(2)) await this.#runTask(client, random);
  }

  /** Redis may lose the delivery itself, so it is made again until it has come. */
  async #command(actor, client) {
    const id = `command ${++this.#commands}`;
    const deliver = () =>
      this.outside
        .to({ actor })
        .deliver(["command", id], { id, ttlMs: 60_000 })
        .catch(() => {});
    const deliveries = [deliver()];
    const again = setInterval(() => deliveries.push(deliver()), DELIVER_AGAIN_MS);
    await this.expect(
      "progress",
      () => `${client.id} is attached to ${actor}, and gets no deliveries`,
      () => client.hasEnded || client.got("command").includes(id),
    );
    clearInterval(again);
    await Promise.all(deliveries);
  }

  async #runTask(client, random) {
    const [ends, isEndless] = [client.got("ended").length, random.oneIn(3)];
    client.send("start", isEndless ? null : random.between(0, 2));
    if (isEndless) setTimeout(() => client.send("cancel"), random.between(1, 2000));
    await this.expect(
      "progress",
      () => `the task of ${client.id} has not ended`,
      () => client.hasEnded || client.got("ended").length > ends,
    );
  }
}
