// tests/package/scaffold.slow.test.ts deploys for real. These are the cases that it does not cover.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Halfsync } from "../../../../tests/harness/role.ts";
import { failingCallbacks } from "./failing-callbacks.ts";
import { gatewayChanges } from "./gateway-changes.ts";
import { callbackServices } from "./services.ts";

test("services are known by their commands, and counted unless they were stopped", () => {
  const services = {
    front: { command: ["halfsync", "gateway", "worker"] },
    all: { command: ["halfsync", "start", "app.ts"] },
    mail: { command: ["npx", "halfsync", "worker", "app.ts", "--protocol", "smtp"] },
    group: { entrypoint: ["/app/node_modules/.bin/halfsync"], command: ["lf", "app.ts"] },
    completer: { command: ["halfsync", "completer", "app.ts"] },
    worker: { entrypoint: null, command: null },
  };
  const containers = [
    ...["front", "all", "mail", "group", "worker"].map((Service) => ({ Service, State: "running" })),
    { Service: "mail", State: "restarting" },
    { Service: "completer", State: "exited" },
  ];
  assert.deepEqual(
    callbackServices({ services }, containers).map(({ name, replicas }) => `${name}=${replicas}`),
    ["mail=2", "group=1"],
  );
});

const member = (role, fingerprints, rest) => ({ role, state: "ready", version: "1", fingerprints, ...rest });
const [a, b, newA] = [{ a: { listen: "1" } }, { b: { listen: "2" } }, { a: { listen: "3" } }];

for (const [what, members, expected] of [
  ["gateways that share the protocols", [member("gateway", a), member("gateway", b), member("lf", { ...a, ...b })], []],
  [
    "an old worker that is stopping",
    [member("gateway", a), member("worker", newA, { state: "stopping" }), member("lf", a)],
    [],
  ],
  ["one old gateway of two", [member("gateway", a), member("gateway", newA), member("worker", newA)], ["a.listen"]],
  ["a new protocol", [member("gateway", a), member("worker", { ...a, ...b })], ["b.listen"]],
  ["a protocol that is gone", [member("gateway", { ...a, ...b }), member("worker", a)], ["b.listen"]],
  ["another release", [member("gateway", a), member("worker", a, { version: "2" })], ["the release of halfsync"]],
  ["a gateway with no fingerprints", [member("gateway"), member("worker", a)], ["the release of halfsync"]],
]) {
  test(`what needs a new gateway, given ${what}`, () => assert.deepEqual(gatewayChanges(members), expected));
}

test("failing callbacks are reported, and findings about anything else are not", () => {
  const silent = { code: "silent", problem: "An old worker is silent." };
  const retrying = { code: "actors-retrying", problem: "1 actor is retrying." };
  assert.deepEqual(failingCallbacks([silent], ["worker"]), []);
  assert.match(
    failingCallbacks([silent, retrying], ["completer", "worker"]).join("\n"),
    /^WARNING {2}1 actor is retrying\.\nRead "docker compose logs completer worker"/,
  );
});

test("deploy says that Docker is missing", async () => {
  const command = new Halfsync(["deploy"], { PATH: import.meta.dirname });
  assert.equal(await command.exited, 1);
  assert.match(command.output, /Install Docker.*HS_DEPLOY_FAILED/);
});
