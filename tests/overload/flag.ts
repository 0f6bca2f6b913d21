import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** The file by which the app knows that an abuse is on. */
export class AbuseFlag {
  #path;

  constructor(folder) {
    this.#path = join(folder, "abuse");
    this.lower();
  }

  get env() {
    return { ABUSE_FLAG: this.#path };
  }

  raise() {
    writeFileSync(this.#path, "");
  }

  lower() {
    rmSync(this.#path, { force: true });
  }
}
