// The deployment of `sse-app.ts` that the tests of one file share.
import { after, before } from "node:test";
import { freePort } from "../harness/child.ts";
import { Deployment } from "../harness/deployment.ts";
import { rawClient } from "./clients.ts";

export let deployment;
export const port = (protocol = "feed", index = 0) => deployment.gateway.port(protocol, index);
export const respond = async (t, text, to = port()) => (await rawClient(t, to, text)).closed;

before(async () => {
  const env = { PORT: String(await freePort()) };
  deployment = await Deployment.start(new URL("sse-app.ts", import.meta.url), { mode: "lf", workers: 1, env });
});
after(() => deployment.stop());
