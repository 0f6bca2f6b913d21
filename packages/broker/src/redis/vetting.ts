import { HalfsyncError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import type { Link } from "./link.ts";

const OLDEST_VERSION = 7;

/** Watches a link: logs each outage once, and checks at each connection that this Redis can be trusted with frames. */
export class Vetting {
  readonly #refusal = Promise.withResolvers<never>();
  readonly #link: Link;
  readonly #log: Log;
  #hasPassed = false;
  #isDown = false;

  constructor(link: Link, log: Log) {
    this.#link = link;
    this.#log = log;
    this.#refusal.promise.catch(() => {});
    link.redis.on("ready", () => void link.persist(() => this.#inspect()));
    link.redis.on("close", () => this.#noteOutage("the connection closed"));
    link.redis.on("error", ({ message }: Error) => {
      if (/^(WRONGPASS|NOAUTH|NOPERM)/.test(message)) this.#refuse(`Redis refused REDIS_URL's credentials: ${message}`);
      else this.#noteOutage(message);
    });
  }

  get hasPassed(): boolean {
    return this.#hasPassed;
  }

  get refusal(): Promise<never> {
    return this.#refusal.promise;
  }

  async #inspect(): Promise<void> {
    // From a script, so that in a cluster it is the deployment's own node that answers.
    const info = String(await this.#link.redis.eval("return redis.call('INFO')", 1, this.#link.key()));
    const field = (name: string) => info.match(new RegExp(`^${name}:(\\S+)`, "m"))?.[1];
    const [version = "", policy] = [field("redis_version"), field("maxmemory_policy")];
    if (Number.parseInt(version, 10) < OLDEST_VERSION) {
      return this.#refuse(`Redis ${version} is too old. Use Redis ${OLDEST_VERSION} or later, or Valkey.`);
    }
    if (policy !== "noeviction") {
      return this.#refuse(`Redis has maxmemory-policy ${policy}, which would lose frames. Set it to noeviction.`);
    }
    this.#log.info({ version, appendOnly: field("aof_enabled") === "1" }, "connected to Redis");
    this.#hasPassed = true;
    this.#isDown = false;
  }

  /** Once a process is serving, ending it would drop its connections, which is worse than the risk. */
  #refuse(message: string): void {
    if (!this.#hasPassed) this.#refusal.reject(new HalfsyncError("HS_REDIS_UNSAFE", message));
    else this.#noteOutage(message);
  }

  #noteOutage(error: string): void {
    if (this.#isDown || this.#link.isClosed) return;
    this.#isDown = true;
    this.#log.warn({ error }, "Redis is away; trying again until it is back");
  }
}
