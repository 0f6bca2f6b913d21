import { execFileSync } from "node:child_process";
import { chownSync, globSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import pg from "pg";
import { Child, freePort } from "../harness/child.ts";

// Debian keeps the server's programs off the PATH.
process.env.PATH = [process.env.PATH, ...globSync("/usr/lib/postgresql/*/bin")].join(delimiter);

/** A PostgreSQL of a test's own, which it may stop and start. */
export class Postgres {
  #folder = mkdtempSync(join(tmpdir(), "halfsync-postgres-"));
  #options = { cwd: this.#folder };
  #port;
  #child;

  async create() {
    // PostgreSQL refuses to run as root.
    if (process.getuid?.() === 0) {
      const [uid, gid] = ["-u", "-g"].map((which) => Number(execFileSync("id", [which, "nobody"])));
      chownSync(this.#folder, uid, gid);
      Object.assign(this.#options, { uid, gid });
    }
    const args = ["-D", ".", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"];
    execFileSync("initdb", args, this.#options);
    this.#port = await freePort();
    await this.start();
    return this;
  }

  get url() {
    return `postgres://test@127.0.0.1:${this.#port}/postgres`;
  }

  async start() {
    this.#child = new Child(
      "postgres",
      ["-D", ".", "-h", "127.0.0.1", "-p", `${this.#port}`, "-k", "", "-F"],
      this.#options,
    );
    await this.#child.until("PostgreSQL listens", () => /ready to accept/.test(this.#child.output));
  }

  async query(sql) {
    const client = new pg.Client(this.url);
    await client.connect();
    return (await client.query(sql).finally(() => client.end())).rows;
  }

  stop() {
    return this.#child.stop("SIGINT");
  }

  async remove() {
    await this.stop();
    rmSync(this.#folder, { recursive: true });
  }
}
