import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe } from "node:test";
import { AppDriver } from "../harness/app-driver.ts";
import { MODES } from "../harness/deployment.ts";
import { scratchFolder } from "../harness/folders.ts";
import { until } from "../harness/until.ts";

export const range = (length) => Array.from({ length }, (_, index) => index);

/** A file that callbacks wait for, so that a test decides when they go on. */
export function gate(t) {
  const path = join(scratchFolder(t), "gate");
  return { path, open: () => writeFileSync(path, "") };
}

/** A deployment of `app.ts`, with shorthands for that app's notes and metrics. */
export class BehaviourDriver extends AppDriver {
  constructor() {
    super(new URL("./app.ts", import.meta.url), "main");
  }

  clients(count, protocol?) {
    return Promise.all(range(count).map(() => this.client({ protocol })));
  }

  closeOf({ id }) {
    return this.noted({ event: "close", conn: id });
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
      const driver = new BehaviourDriver();
      before(() => driver.start({ mode, ...options }));
      after(() => driver.stop());
      define(driver, mode);
    });
  }
}
