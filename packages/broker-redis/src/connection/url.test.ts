import assert from "node:assert/strict";
import { test } from "node:test";
import { parseRedisUrl } from "./url.ts";

const local = [{ host: "localhost", port: 6379 }];

for (const [url, expected] of Object.entries({
  "redis://localhost": { topology: "single", endpoints: local, username: "", password: "", db: 0, tls: undefined },
  "REDIS://localhost:6379/": { endpoints: local, db: 0 },
  "redis://localhost?durable=true": { durable: true },
  "redis://:p@ss?@localhost/1?durable=false": { endpoints: local, password: "p@ss?", durable: false },
  "valkey://localhost/3": { endpoints: local, db: 3 },
  "valkeys://localhost": { tls: {} },
  "redis://[::1]:7000": { endpoints: [{ host: "::1", port: 7000 }] },
  "redis://secret@localhost": { username: "", password: "secret" },
  "redis://app:p%40ss%2F%25@localhost": { username: "app", password: "p@ss/%" },
  "redis://:a/b#c?d@e:f+ 100%@localhost/2": { endpoints: local, password: "a/b#c?d@e:f+ 100%", db: 2 },
  "redis://:a?b=c@localhost?": { endpoints: local, password: "a?b=c" },
  "rediss://:p@ss/w?rd@localhost?servername=a@b": {
    endpoints: local,
    password: "p@ss/w?rd",
    tls: { servername: "a@b" },
  },
  "redis+sentinel://localhost:6379/main?sentinelPassword=p@ss": {
    endpoints: local,
    password: "",
    sentinel: { name: "main", sentinelUsername: "", sentinelPassword: "p@ss" },
  },
  "redis+cluster://localhost, b:7001": { topology: "cluster", endpoints: [...local, { host: "b", port: 7001 }] },
  "redis+sentinel://:one@a/main/1?sentinelPassword=t+wo": {
    endpoints: [{ host: "a", port: 26379 }],
    password: "one",
    db: 1,
    sentinel: { name: "main", sentinelUsername: "", sentinelPassword: "t+wo" },
  },
})) {
  test(`reads ${url}`, () => {
    const parsed = parseRedisUrl(url);
    assert.deepEqual(parsed, { ...parsed, ...expected });
  });
}

for (const [url, cause] of Object.entries({
  ":hunter2@localhost:6379": /must begin with redis:/,
  "http://:hunter2@localhost": /must begin with redis:/,
  '"redis://:hunter2@localhost"': /quotation mark/,
  "redis://app:hunter2": /must have a host/,
  "redis://:hunter2@": /must have a host/,
  "redis://:hunter2@localhost:70000": /port up to 65535/,
  "redis://:hunter2@a,b": /several hosts/,
  "redis://localhost/hunter2": /database's number/,
  "redis://localhost?password=hunter2": /unknown option/,
  "redis://localhost:6379/0?password=p@hunter2": /unknown option/,
  "redis://:hunter2@[::1]?name=me@elsewhere": /unknown option/,
  "rediss://:hunter2@localhost?ca=/opt/openssl@3/none.pem": /ca file that cannot be read: ENOENT.*openssl@3/,
  "redis://:hunter2@localhost?ca=ca.pem": /rediss:\/\/ takes ca/,
  "rediss://:hunter2@localhost?ca=/no/such.pem": /ca file that cannot be read: ENOENT/,
  "redis://:hunter2@localhost?durable=no": /durable=true or durable=false/,
  "redis+sentinel://:hunter2@localhost": /name the primary/,
})) {
  test(`says what is wrong with ${url}, but not the password`, () => {
    assert.throws(
      () => parseRedisUrl(url),
      ({ code, message }) => code === "HS_BAD_SETTING" && cause.test(message) && !message.includes("hunter2"),
    );
  });
}
