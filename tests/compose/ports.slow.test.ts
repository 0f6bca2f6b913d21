import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { ROOT } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";

const docker = needs("docker");
const DEMO_PORTS = [3333, 5555, 5556, 1025, 8080, 5023];
const ALWAYS_ON_LOOPBACK = ["127.0.0.1:9464", "127.0.0.1:9090"];

function published(address) {
  const options = { cwd: ROOT, env: { ...process.env, HALFSYNC_PUBLISH: address } };
  const { services } = JSON.parse(execFileSync("docker", ["compose", "config", "--format", "json"], options));
  return Object.values(services).flatMap(({ ports = [] }) => ports.map((port) => `${port.host_ip}:${port.published}`));
}

test("every port is published on loopback, and Redis is not published", docker, () => {
  assert.deepEqual(published(""), [...DEMO_PORTS.map((port) => `127.0.0.1:${port}`), ...ALWAYS_ON_LOOPBACK]);
});

test("HALFSYNC_PUBLISH opens the demo's ports, but not the status page or Prometheus", docker, () => {
  assert.deepEqual(published("0.0.0.0"), [...DEMO_PORTS.map((port) => `0.0.0.0:${port}`), ...ALWAYS_ON_LOOPBACK]);
});
