import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse, stringify } from "yaml";
import { ROOT } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { matchesIn } from "../status/matches.ts";
import { ApiServer } from "./api-server.ts";
import { Manifests } from "./manifests.ts";

const [FIRST_DEPLOY, LOAD_ALERTS] = matchesIn("docs/kubernetes.md", /^```sh\n([\s\S]*?)^```/gm).flat();
const STRICTLY = "--validate=strict --warnings-as-errors";

test("a real API server", needs("kube-apiserver", "etcd", "kubectl"), async (t) => {
  const server = new ApiServer();
  t.after(() => server.stop());
  await server.start();
  const manifests = new Manifests(t);
  const run = (commands) => server.run(commands, { cwd: manifests.project });
  const dryRun = (items) =>
    server.run(`kubectl -n halfsync apply ${STRICTLY} --dry-run=server -f -`, {
      input: items.map((item) => stringify(item, { version: "1.1" })).join("---\n"),
    });
  /** The level is enforced on pods alone, and here no controller makes them from the templates. */
  const podOf = ({ metadata: { name }, spec: { template } }) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { ...template.metadata, name },
    spec: structuredClone(template.spec),
  });
  async function deployments() {
    const { items } = JSON.parse((await run("kubectl -n halfsync get deployments -o json")).stdout);
    return Object.fromEntries(items.map((item) => [item.metadata.name, item]));
  }

  await t.test("accepts the manual's first deploy, with no warning", async () => {
    assert.equal((await run(FIRST_DEPLOY)).stderr, "");
    assert.deepEqual(Object.keys(await deployments()), ["completer", "gateway", "worker"]);
  });

  await t.test("admits the pod of each role at the restricted level", async () => {
    const { stdout } = await dryRun(Object.values(await deployments()).map(podOf));
    assert.equal(stdout.match(/^pod\/\w+ created/gm).length, 3);
  });

  await t.test("would refuse a misspelt field, root, or the sysctl that Compose sets", async () => {
    const pod = podOf((await deployments()).gateway);
    const changed = (changes) => [{ ...pod, spec: { ...pod.spec, ...changes } }];
    const secured = (changes) => changed({ securityContext: { ...pod.spec.securityContext, ...changes } });
    await assert.rejects(dryRun(changed({ gracePeriod: 1 })), /unknown field "spec.gracePeriod"/);
    await assert.rejects(dryRun(secured({ runAsUser: 0 })), /violates PodSecurity "restricted.*runAsUser=0/);
    const sysctls = [{ name: "net.ipv4.tcp_notsent_lowat", value: "32768" }];
    await assert.rejects(dryRun(secured({ sysctls })), /forbidden sysctls/);
  });

  await t.test("leaves the gateways alone when workers get a new tag and the other mode", async () => {
    manifests.edit(/(worker-image.*newTag: )"1"/, '$1"2"').switchOn("lf");
    await run(`kubectl apply ${STRICTLY} -k infra/kubernetes`);
    const { gateway, worker, completer } = await deployments();
    const [{ image, args }] = worker.spec.template.spec.containers;
    assert.deepEqual([image.split(":").at(-1), args[0], completer.spec.replicas], ["2", "lf", 0]);
    assert.deepEqual([gateway.metadata.generation, worker.metadata.generation], [1, 2]);
    await dryRun([podOf(worker)]);
  });

  await t.test("accepts the built-in kinds with every component on, and the autoscaler's policies", async () => {
    const { PodMonitor, ScaledObject, ...builtIn } = manifests.switchOn("scraping", "scaling").render();
    const [{ spec }] = ScaledObject;
    // KEDA copies these fields into the autoscaler that it makes.
    const autoscaler = {
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: { name: "worker" },
      spec: {
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", ...spec.scaleTargetRef },
        minReplicas: spec.minReplicaCount,
        maxReplicas: spec.maxReplicaCount,
        behavior: spec.advanced.horizontalPodAutoscalerConfig.behavior,
      },
    };
    const { stdout } = await dryRun([...Object.values(builtIn).flat(), autoscaler]);
    assert.match(stdout, /^horizontalpodautoscaler\S+ created/m);
    const target = builtIn.Deployment.find(({ metadata }) => metadata.name === spec.scaleTargetRef.name);
    assert.equal(target.spec.replicas, undefined);
  });

  await t.test("would be sent the alert rules unchanged by the manual's command", async () => {
    const { stdout } = await run(LOAD_ALERTS.replace(/^kubectl .*(?=<<)/, "cat "));
    assert.deepEqual(parse(stdout).spec, parse(readFileSync(join(ROOT, "infra/prometheus/alerts.yml"), "utf8")));
  });
});
