import { readFileSync } from "node:fs";
import { unescape as percentDecode } from "node:querystring";
import { HalfsyncError, toError } from "@halfsync/errors";

export interface Endpoint {
  host: string;
  port: number;
}

/** What `REDIS_URL` says. */
export interface RedisUrl {
  topology: "single" | "sentinel" | "cluster";
  endpoints: [Endpoint, ...Endpoint[]];
  username: string;
  password: string;
  db: number;
  /** False if the deployment may be lost with its Redis. */
  durable: boolean;
  /** What the sentinels call the primary, and their own credentials. */
  sentinel: { name: string; sentinelUsername: string; sentinelPassword: string };
  tls: { ca?: Buffer; cert?: Buffer; key?: Buffer; servername?: string } | undefined;
}

/** `URL` takes one host only, and ends a password at its first `#`, `/` or `?`. Here the last `@` before the query ends it. */
const FORM = /^(?:redis|valkey)(s?)(?:\+(sentinel|cluster))?:\/\/(?:(.*)@)?([^/?]*)(?:\/([^?]*))?$/i;
const TLS_FILES = ["ca", "cert", "key"] as const;
const TLS_OPTIONS = [...TLS_FILES, "servername"];
const SENTINEL_OPTIONS = ["sentinelUsername", "sentinelPassword"];
/** Hosts with their ports, and perhaps a path. */
const ENDS_WITH_HOSTS = /(?:\/\/|@)(?:[\w.,\- ]|\[[\da-f:.]+\]|:\d+(?![^,/]))+(?:\/[^@]*)?$/i;

/** No part of the URL is quoted, since in a mistyped one any part may be the password. */
function fault(what: string): HalfsyncError {
  return new HalfsyncError("HS_BAD_SETTING", `REDIS_URL ${what}.`);
}

/**
 * A password may hold a `?`, and an option's value an `@`. So the query begins at the first `?` that has a known option
 * behind it, or any option behind it and hosts before it, or no `@` behind it.
 */
function splitQuery(url: string): [rest: string, query: string] {
  for (const { index, 1: option } of url.matchAll(/\?(?:([\w.&-]+)=)?/g)) {
    const [rest, query] = [url.slice(0, index), url.slice(index + 1)];
    const isKnown = ["durable", ...TLS_OPTIONS, ...SENTINEL_OPTIONS].includes(option ?? "");
    if (isKnown || (option && ENDS_WITH_HOSTS.test(rest)) || !query.includes("@")) return [rest, query];
  }
  return [url, ""];
}

export function parseRedisUrl(url: string): RedisUrl {
  if (/^["']/.test(url)) throw fault("begins with a quotation mark. Leave the quotation marks out");
  const [beforeQuery, query] = splitQuery(url);
  const parts = FORM.exec(beforeQuery);
  if (!parts) throw fault("must begin with redis://, rediss://, redis+sentinel:// or redis+cluster://");
  const [, secure, kind = "single", credentials = "", hosts = "", path = ""] = parts;
  const topology = kind.toLowerCase() as RedisUrl["topology"];

  const [first = "", ...others] = hosts.split(",");
  if (topology === "single" && others.length > 0) {
    throw fault("names several hosts, so it must begin with redis+sentinel:// or redis+cluster://");
  }
  const endpoint = (text: string) => parseEndpoint(text, topology === "sentinel" ? 26379 : 6379);

  const steps = path.split("/");
  const name = topology === "sentinel" ? percentDecode(steps.shift() ?? "") : "";
  if (topology === "sentinel" && !name) throw fault("must name the primary, as in redis+sentinel://host/mymaster");
  const db = /^(\d*)\/?$/.exec(steps.join("/"))?.[1];
  if (db === undefined) throw fault("must have a database's number after the host, or nothing");

  const options = new URLSearchParams(query.replaceAll("+", "%2B"));
  const known = ["durable", ...(secure ? TLS_OPTIONS : []), ...(name ? SENTINEL_OPTIONS : [])];
  if (options.keys().some((option) => !known.includes(option))) {
    throw fault(
      "has an unknown option. Any form takes durable; rediss:// takes ca, cert, key and servername; +sentinel takes sentinelUsername and sentinelPassword. In a password, write ? as %3F",
    );
  }

  const durable = options.get("durable") ?? "true";
  if (durable !== "true" && durable !== "false") throw fault("must have durable=true or durable=false, or neither");

  const servername = options.get("servername");
  // With no colon it is all password, as it is to redis-cli.
  const colon = credentials.indexOf(":");
  return {
    topology,
    endpoints: [endpoint(first), ...others.map(endpoint)],
    username: percentDecode(credentials.slice(0, Math.max(colon, 0))),
    password: percentDecode(credentials.slice(colon + 1)),
    db: Number(db),
    durable: durable === "true",
    sentinel: {
      name,
      sentinelUsername: options.get("sentinelUsername") ?? "",
      sentinelPassword: options.get("sentinelPassword") ?? "",
    },
    tls: secure ? { ...readTlsFiles(options), ...(servername && { servername }) } : undefined,
  };
}

function parseEndpoint(text: string, defaultPort: number): Endpoint {
  const parsed = URL.parse(`redis://${text.trim()}`);
  if (!parsed?.hostname) throw fault("must have a host and a port up to 65535, as in redis://:password@host:6379");
  return { host: parsed.hostname.replace(/^\[|\]$/g, ""), port: Number(parsed.port || defaultPort) };
}

function readTlsFiles(options: URLSearchParams): RedisUrl["tls"] {
  const read = (option: string) => {
    try {
      return readFileSync(options.get(option) ?? "");
    } catch (error) {
      throw fault(`names a ${option} file that cannot be read: ${toError(error).message}`);
    }
  };
  return Object.fromEntries(TLS_FILES.filter((option) => options.has(option)).map((option) => [option, read(option)]));
}
