import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe } from "node:test";
import { Deployment, MODES } from "../harness/deployment.ts";
import { scratchFolder } from "../harness/folders.ts";
import { until } from "../harness/until.ts";

export const APP = new URL("./app.ts", import.meta.url);

export const range = (length) => Array.from({ length }, (_, index) => index);

/** A file that callbacks wait for, so that a test decides when they go on. */
export function gate(t) {
  const path = join(scratchFolder(t), "gate");
  return { path, open: () => writeFileSync(path, "") };
}

/** A deployment of `app.ts`, with shorthands for what that app says. */
export class Probed {
  deployment;

  static async start(t, options) {
    const probed = new Probed();
    probed.deployment = await Deployment.start(APP, options);
    t.after(() => probed.deployment.stop());
    return probed;
  }

  /** Connects, and reads the greeting, which is the connection's id. */
  async client(protocol = "probe", gateway?, options?) {
    const client = await this.deployment.connect(protocol, gateway, options);
    return Object.assign(client, { id: await client.next() });
  }

  clients(count, protocol?) {
    return Promise.all(range(count).map(() => this.client(protocol)));
  }

  notes(event) {
    return this.deployment.logs.filter((entry) => entry.event === event);
  }

  closeOf({ id }) {
    return until(`the close of ${id}`, () => this.notes("close").find((note) => note.conn === id));
  }

  /** Waits for a metric to reach exactly this value. */
  reaches(name, value, labels?) {
    let last;
    const check = async () => {
      last = await this.deployment.metric(name, labels);
      return last === value;
    };
    return until(() => `${name} to be ${value}, not ${last}`, check);
  }
}

/** Defines the same tests once for each mode, on a deployment that they share. */
export function inEachMode(define, options = {}) {
  for (const mode of MODES) {
    describe(`in ${mode} mode`, () => {
      const app = new Probed();
      before(async () => {
        app.deployment = await Deployment.start(APP, { mode, ...options });
      });
      after(() => app.deployment.stop());
      define(app, mode);
    });
  }
}
