import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { LineClient } from "../harness/client.ts";
import { scratchFolder } from "../harness/folders.ts";
import { until } from "../harness/until.ts";

const run = promisify(execFile);

/** The `docker-compose.yml` of a folder, run under a name of its own and published on free ports. */
export class Stack {
  #folder;
  #env;

  /** `ports` are those of the gateway that the test will use. Everything is removed after `t`. */
  constructor(t, folder, ports, env = {}) {
    const down = () => this.compose("--profile", "lf", "down", "--volumes", "--rmi", "local", "--timeout", "0");
    // The roles' tags name one image. Compose removes them all at once, and fails if one finds the image gone.
    t.after(() => down().catch(down));
    const publish = (list) => `ports: !override ${JSON.stringify(list.map((port) => `127.0.0.1::${port}`))}`;
    const override = `services:\n  gateway:\n    ${publish(ports)}\n  prometheus:\n    ${publish([9090])}\n`;
    this.#folder = folder;
    this.#env = {
      ...process.env,
      ...env,
      COMPOSE_PROJECT_NAME: `halfsync-test-${randomUUID().slice(0, 8)}`,
      COMPOSE_FILE: `docker-compose.yml:${join(scratchFolder(t, { "ports.yml": override }), "ports.yml")}`,
    };
  }

  /** Runs a command in the folder, where `docker compose` means this stack. */
  async run(command, ...args) {
    return (await run(command, args, { cwd: this.#folder, env: this.#env })).stdout.trim();
  }

  compose(...args) {
    return this.run("docker", "compose", ...args);
  }

  /** Builds one image first, so that the other roles find its layers cached instead of all building them at once. */
  build() {
    return this.compose("build", "worker");
  }

  /** Resolves once every container is healthy. */
  up(...args) {
    return this.compose("up", "--detach", "--wait", "--wait-timeout", "120", ...args);
  }

  async containers(...args) {
    const lines = (await this.compose("ps", "--format", "json", ...args)).split("\n");
    return lines.filter(Boolean).map((line) => JSON.parse(line));
  }

  async port(service, port) {
    return Number((await this.compose("port", service, String(port))).split(":").at(-1));
  }

  async connect(port) {
    return LineClient.connect(await this.port("gateway", port));
  }

  /** Waits until a Prometheus query gives exactly `count` series. */
  async untilSeries(query, count) {
    const url = `http://127.0.0.1:${await this.port("prometheus", 9090)}/api/v1/query?query=${encodeURIComponent(query)}`;
    let series;
    const isThere = async () => {
      // Scrapes are seconds apart, so polling faster would only take CPU from the containers.
      await sleep(250);
      series = (await (await fetch(url)).json()).data.result;
      return series.length === count;
    };
    await until(() => `${count} series of ${query}, with ${JSON.stringify(series)}`, isThere, 60_000);
  }
}
