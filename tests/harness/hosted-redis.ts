import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { Redis } from "ioredis";
import { freePort } from "./child.ts";
import { temporaryFolder } from "./folders.ts";
import { RedisServer } from "./redis-server.ts";
import { until } from "./until.ts";

/** A user who is denied the commands that hosts keep for themselves. */
const USER = "--user app on >secret ~* +@all -config -client -memory -debug -script".split(" ");
const SLOT_RANGES = [
  [0, 5460],
  [5461, 10_922],
  [10_923, 16_383],
];

/** The servers behind each URL that was given out here. A test itself may use every command on them. */
const serversByUrl = new Map<string, RedisServer[]>();

async function ask({ url }: RedisServer, command: string, ...args: (string | number)[]): Promise<string> {
  const redis = new Redis(url, { protocol: 2 });
  return String(await redis.call(command, args).finally(() => redis.disconnect()));
}

/** A URL by which a test may use every command on a deployment's Redis. In a cluster, that of the node with the keys. */
export async function adminUrlOf(url: string): Promise<string> {
  const servers = serversByUrl.get(url) ?? [];
  for (const server of servers) if ((await ask(server, "DBSIZE")) !== "0") return server.url;
  return servers[0]?.url ?? url;
}

export async function startRestricted() {
  const server = await RedisServer.start(USER);
  const url = server.url.replace("//", "//app:secret@");
  serversByUrl.set(url, [server]);
  return { url, stop: () => server.stop() };
}

/** A certificate that names `localhost` and no address. Its path has an `@`, as Homebrew's do. */
export function makeHostCertificate() {
  const { path, remove } = temporaryFolder("tls@3");
  const [ca, key] = [join(path, "cert.pem"), join(path, "key.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=redis";
  const names = ["-addext", "subjectAltName=DNS:localhost"];
  execFileSync("openssl", [...request.split(" "), ...names, "-keyout", key, "-out", ca], { stdio: "pipe" });
  const settings = { "cert-file": ca, "key-file": key, "ca-cert-file": ca, "auth-clients": "no" };
  return { ca, remove, args: Object.entries(settings).flatMap(([name, value]) => [`--tls-${name}`, value]) };
}

/** Three primaries with TLS and the restricted user. One host name leads to each in turn, but redirects give IP addresses. */
export async function startCluster() {
  const certificate = makeHostCertificate();
  const nodes: { server: RedisServer; port: number; bus: number }[] = [];
  for (const slots of SLOT_RANGES) {
    const [port, bus] = [await freePort(), await freePort()];
    const settings = `--cluster-enabled yes --cluster-port ${bus} --tls-cluster yes --tls-port ${port}`.split(" ");
    const server = await RedisServer.start([...settings, ...certificate.args, ...USER]);
    await ask(server, "CLUSTER", "ADDSLOTSRANGE", ...slots);
    for (const other of nodes) await ask(server, "CLUSTER", "MEET", "127.0.0.1", other.port, other.bus);
    nodes.push({ server, port, bus });
  }
  const servers = nodes.map(({ server }) => server);
  for (const server of servers)
    await until("the cluster", async () => /state:ok/.test(await ask(server, "CLUSTER", "INFO")));

  let turn = 0;
  const front = createServer({ noDelay: true }, (client) => {
    const node = connect({ host: "127.0.0.1", port: nodes[turn++ % nodes.length]?.port ?? 0, noDelay: true });
    pipeline(client, node, client, () => {});
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  const url = `rediss+cluster://app:secret@localhost:${(front.address() as AddressInfo).port}?ca=${certificate.ca}`;
  serversByUrl.set(url, servers);
  async function stop() {
    front.close();
    await Promise.all(servers.map((server) => server.stop()));
    certificate.remove();
  }
  return { url, stop };
}
