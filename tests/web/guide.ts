import { once } from "node:events";
import { readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import * as halfsync from "@halfsync/api";
import { createJiti } from "jiti";
import * as testing from "../../packages/testing/src/index.ts";
import { ROOT, scratchFolder } from "../harness/folders.ts";

export const GUIDE = readFileSync(join(ROOT, "docs/web.md"), "utf8");

/** The guide's examples, by the file name that each has in its first line. */
export const EXAMPLES = Object.fromEntries(
  GUIDE.matchAll(/^```(?:ts|html)\n(?<code>(?:\/\/|<!--) (?<name>\S+)[\s\S]*?)^```/gm).map(({ groups }) => [
    groups.name,
    groups.code,
  ]),
);

/** Saves the examples in a new folder, with an `app.ts` that serves the named ones on free ports. */
export function saveExamples(scope, ...names) {
  const app = `
    ${names.map((name) => `import ${name} from "./${name}.ts";`).join("\n")}
    const protocols = { ${names.map((name) => `...${name}.protocols`)} };
    for (const { listen } of Object.values(protocols)) for (const listener of listen) listener.port = 0;
    export default { protocols };`;
  const folder = scratchFolder(scope, { ...EXAMPLES, "app.ts": app });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  return folder;
}

/** Imports an example, with `halfsync` and `halfsync/testing` taken from the source. */
export const load = (path) =>
  createJiti(import.meta.url, { virtualModules: { halfsync, "halfsync/testing": testing } }).import(path);

/**
 * Serves the guide's pages as a bundler would. `ports` maps those in the guide to those in use, and `routes` adds paths.
 * Returns the server, with its `url`.
 */
export async function servePages(ports, routes = {}) {
  const imports = `<script type="importmap">{ "imports": { "partysocket/ws": "/partysocket.js" } }</script>`;
  const server = createServer(async ({ url }, response) => {
    const name = URL.parse(url, "http://host").pathname.slice(1);
    const answer = (type, body) => response.writeHead(200, { "content-type": `${type}; charset=utf-8` }).end(body);
    if (name === "partysocket.js")
      answer("text/javascript", readFileSync(new URL(import.meta.resolve("partysocket/ws"))));
    else if (name in routes) answer("text/plain", await routes[name]());
    else if (name in EXAMPLES) answer("text/html", `<!doctype html>${imports}${withPorts(EXAMPLES[name], ports)}`);
    else response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(server, { url: `http://127.0.0.1:${server.address().port}` });
}

export const withPorts = (text, ports) => text.replace(/localhost:(\d+)/g, (_, port) => `127.0.0.1:${ports[port]}`);
