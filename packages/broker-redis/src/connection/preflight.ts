import { HalfsyncError, toError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import { sleep } from "@halfsync/host/clock";
import { oneAtATime } from "@halfsync/host/one-at-a-time";
import { durabilityFindings, losesEverything, NOT_DURABLE } from "@halfsync/status";
import { readDurability } from "../replication/durability.ts";
import type { RedisConnection } from "./connection.ts";
import { infoField } from "./info.ts";
import { missingNeeds } from "./needs.ts";
import { type WriteRefusal, writeRefusalOf } from "./write-refusal.ts";

const OLDEST_VERSION = 7;
/** While Redis refuses writes, it is asked this often whether it still does. */
const RECHECK_MS = 500;
const SEE_NEEDS = "The manual lists what halfsync needs, and gives an ACL, under Securing Redis.";
/** A deployment exists once a gateway has run, and one of these keys is there from then on. */
const TRACES_OF_GATEWAYS = ["epoch", "gateways", "gateways:lost", "gateways:ended"];

/** Errors that waiting will not mend, and what to do about each. */
const MISTAKES: [RegExp, string][] = [
  [/WRONGPASS|NOAUTH/, "Give the right user and password in REDIS_URL, as in redis://user:password@host:6379."],
  [/(unknown command|run the) 'info'/i, `Redis must allow INFO, though scripts need not call it. ${SEE_NEEDS}`],
  [/NOPERM|can't run this command/, "Grant REDIS_URL's user the ACL that the manual gives under Securing Redis."],
  [/altnames|is not cert's CN/, "Use a name that the certificate has, or add ?servername=NAME to REDIS_URL."],
  [/certificate (has expired|is not yet valid)/, "Renew Redis's certificate, or correct this machine's clock."],
  [/certificate required/, "Add ?cert=/path/to/cert.pem&key=/path/to/key.pem to REDIS_URL."],
  [/certificate/i, "If a private CA signed Redis's certificate, add ?ca=/path/to/ca.pem to REDIS_URL."],
  [/DB index is out of range|SELECT is not allowed/, "Change the database's number in REDIS_URL, or leave it out."],
  [/^MOVED /, "This is a node of a cluster, so begin REDIS_URL with redis+cluster://."],
  [
    /unknown command 'eval'/i,
    "If this is a sentinel, use redis+sentinel://host:26379/name as REDIS_URL. A server must allow EVAL.",
  ],
];

/** What a Redis that would lose everything means to this process. */
export interface DurabilityRule {
  /** `REDIS_URL` has `durable=false`. */
  isWaived: boolean;
  /** The process refuses to create a deployment there. */
  isRequired: boolean;
}

/** Logs each outage once, and checks after each connect that this Redis can be trusted with frames. */
export class RedisPreflight {
  /** Why the connection last failed. */
  lastError = "it does not answer";
  /** Set while Redis refuses every write. */
  writeRefusal: WriteRefusal | undefined;
  readonly #refused = new AbortController();
  /** Aborts, with an error that says why, if this Redis must not be used. */
  readonly refused = this.#refused.signal;
  readonly refusal = new Promise<never>((_, reject) => {
    this.refused.addEventListener("abort", () => reject(this.refused.reason));
  });
  readonly #passed = Promise.withResolvers<void>();
  /** Resolves when Redis first passes. */
  readonly passed = this.#passed.promise;
  readonly #connection: RedisConnection;
  readonly #log: Log;
  readonly #rule: DurabilityRule;
  #hasPassed = false;
  #isDown = false;
  readonly #recheck = oneAtATime(
    () => this.#inspectLater(),
    () => this.writeRefusal !== undefined && !this.#connection.isClosed,
  );
  #lastRefusal = "";

  constructor(connection: RedisConnection, log: Log, rule: DurabilityRule) {
    this.#rule = rule;
    this.#connection = connection;
    this.#log = log;
    this.refusal.catch(() => {});
    connection.client.on("ready", () => void connection.retry(() => this.inspect()));
    // Every process announces itself on this connection, so a refusal is seen with no traffic of its own.
    connection.onFailure = (error) => this.#noteWriteRefusal(error.message);
    connection.client.on("close", () => this.#noteOutage("the connection closed"));
    connection.client.on("error", (error: NodeJS.ErrnoException) => {
      this.lastError = error.message || (error.code ?? error.name);
      if (!this.#refuseMistake(error)) this.#noteOutage(error.message);
    });
  }

  get hasPassed(): boolean {
    return this.#hasPassed;
  }

  /** Sets `hasPassed` or `writeRefusal`, or aborts `refused`. It throws if that cannot be decided now. */
  async inspect(): Promise<void> {
    try {
      await this.#inspect();
    } catch (thrown) {
      const error = toError(thrown);
      if (!this.#noteWriteRefusal(error.message) && !this.#refuseMistake(error)) throw error;
    }
  }

  async #inspect(): Promise<void> {
    const { client } = this.#connection;
    // A script with a key tries the user's rights and the node's slot. Its error says more than INFO's, so it comes first.
    const [, info] = await Promise.all([client.eval("return 1", 1, this.#connection.key()), client.info()]);
    this.#isDown = false;
    const field = (name: string) => infoField(info, name);
    const [version = "", policy] = [field("redis_version"), field("maxmemory_policy")];
    if (Number.parseInt(version, 10) < OLDEST_VERSION) {
      return this.#refuse(`Redis ${version} is too old. Use Redis ${OLDEST_VERSION} or later, or Valkey.`);
    }
    const hidden = ["used_memory", "maxmemory", "maxmemory_policy"].filter((name) => field(name) === undefined);
    if (hidden.length > 0) {
      return this.#refuse(
        `Redis's INFO has no ${hidden.join(" or ")}, so nothing shows that it would keep frames. ${SEE_NEEDS}`,
      );
    }
    if (policy !== "noeviction") {
      return this.#refuse(`Redis has maxmemory-policy ${policy}, which would lose frames. Set it to noeviction.`);
    }
    // A failover may yet promote it, or move its name to the primary, so this is no reason to end.
    if (field("role") !== "master") throw new Error("READONLY");
    const [missing, durability, traces] = await Promise.all([
      missingNeeds(this.#connection),
      // These fail if a command is denied, which the first names.
      readDurability(this.#connection, this.#rule.isWaived).catch(toError),
      client.exists(TRACES_OF_GATEWAYS.map((name) => this.#connection.key(name))).catch(toError),
    ]);
    this.writeRefusal = undefined;
    if (missing.length > 0) return this.#refuse(`Redis lacks or denies ${missing.join(", ")}. ${SEE_NEEDS}`);
    if (durability instanceof Error) throw durability;
    if (traces instanceof Error) throw traces;
    // A deployment that exists must be able to start while its replica is away.
    if (this.#rule.isRequired && !this.#hasPassed && traces === 0 && losesEverything(durability)) {
      return this.#refuse(`${NOT_DURABLE.problem} ${NOT_DURABLE.advice}`);
    }
    const { hasAppendOnlyFile: appendOnly, replicas } = durability;
    this.#log.info({ version, appendOnly, replicas: replicas.inStep }, "connected to Redis");
    for (const { code, problem, advice } of durabilityFindings(durability)) {
      this.#log.warn({ finding: code, error: `${problem} ${advice}` }, "Redis can lose what was answered");
    }
    this.#hasPassed = true;
    this.#passed.resolve();
    this.#lastRefusal = "";
  }

  #noteWriteRefusal(message: string): boolean {
    const refusal = writeRefusalOf(message);
    if (!refusal) return false;
    if (refusal.problem !== this.writeRefusal?.problem) {
      this.#log.error(
        { error: `${refusal.problem} ${refusal.advice}` },
        "Redis refuses writes; frames wait until it takes them",
      );
    }
    this.writeRefusal = refusal;
    void this.#recheck();
    return true;
  }

  async #inspectLater(): Promise<void> {
    await sleep(RECHECK_MS);
    await this.#connection.tryOnce(() => this.inspect());
  }

  #refuseMistake({ message }: Error): boolean {
    // In a cluster that REDIS_URL names as one, the slot has just moved, and the connection follows it.
    if (message.startsWith("MOVED ") && this.#connection.client.options.Connector) return false;
    const advice = MISTAKES.find(([pattern]) => pattern.test(message))?.[1];
    if (advice) this.#refuse(`Redis cannot be used (${message.trim()}). ${advice}`);
    return advice !== undefined;
  }

  /** Once a process is serving, ending it would drop its connections, which is worse than the risk. */
  #refuse(message: string): void {
    if (!this.#hasPassed) this.#refused.abort(new HalfsyncError("HS_REDIS_UNSAFE", message));
    else if (message !== this.#lastRefusal) this.#log.error({ error: message }, "Redis is no longer fit for use");
    this.#lastRefusal = message;
    // Nothing would clear it any more. If it still holds, the next write shows that.
    this.writeRefusal = undefined;
  }

  #noteOutage(error: string): void {
    if (this.#isDown || this.#connection.isClosed) return;
    this.#isDown = true;
    this.#log.warn({ error }, "Redis is away; trying again until it is back");
  }
}
