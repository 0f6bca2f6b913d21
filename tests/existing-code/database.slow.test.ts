// The manual's pool and a TypeORM app, on a real PostgreSQL.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { Postgres } from "../demo/postgres.ts";
import { Deployment } from "../harness/deployment.ts";
import { ROOT, scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";

const page = readFileSync(join(ROOT, "docs/existing-code.md"), "utf8");
const [POOL_APP, POOL_TEST] = [...page.matchAll(/^```ts\n([\s\S]*?)^```/gm)].map(([, code]) => code);

const TYPEORM = {
  "tsconfig.json": JSON.stringify({
    compilerOptions: { experimentalDecorators: true, emitDecoratorMetadata: true, paths: { "@/*": ["./src/*"] } },
  }),
  "src/meter.ts": `import { Entity, OneToMany, PrimaryColumn } from "typeorm";
    import { Sample } from "./sample";
    @Entity() export class Meter {
      @PrimaryColumn() name!: string;
      @OneToMany(() => Sample, (sample) => sample.meter) samples!: Sample[];
    }`,
  "src/sample.ts": `import { Column, Entity, ManyToOne, PrimaryColumn } from "typeorm";
    import { Meter } from "./meter";
    @Entity() export class Sample {
      @PrimaryColumn() id!: string;
      @Column() wh!: number;
      @Column() at: Date = new Date();
      @ManyToOne(() => Meter, (meter) => meter.samples, { cascade: true }) meter!: Meter;
    }`,
  "app.ts": `import { defineApp, lines } from "halfsync";
    import { DataSource } from "typeorm";
    import { Meter } from "@/meter";
    import { Sample } from "@/sample";
    const url = process.env.DATABASE_URL;
    const db = new DataSource({ type: "postgres", url, entities: [Meter, Sample], synchronize: true, extra: { allowExitOnIdle: true } });
    async function onFrame(conn, line, frame) {
      await db.manager.save(db.manager.create(Sample, { id: frame.id, wh: Number(line), meter: { name: "hall" } }));
      conn.send("stored");
    }
    export default defineApp({
      protocols: { meter: { listen: [{ port: 4000 }], codec: lines(), onFrame } },
      onStart: () => db.isInitialized || db.initialize(),
    });`,
  "app.test.ts": `import { test } from "node:test";
    import { startApp } from "halfsync/testing";
    import app from "./app";
    for (const wh of ["1", "2"]) test(wh, async () => {
      const server = await startApp(app, { waitMs: 10_000 });
      const client = await server.connect("meter");
      client.send(wh);
      await client.next();
      await server.stop();
    });`,
};

function project(t, files) {
  const folder = scratchFolder(t, {
    ...files,
    "app.ts": files["app.ts"]
      .replace("4000", "0")
      .replace(/\b(allowExitOnIdle|connectionString):/, "idleTimeoutMillis: 0, $&"),
    // The checkout has no build for "halfsync/testing" to name.
    "app.test.ts": files["app.test.ts"].replace("halfsync/testing", "./kit.mjs"),
    "kit.mjs": 'export * from "@halfsync/testing";',
  });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  return folder;
}

/** Runs a project's tests. `project` has made idle connections last for ever, so the process ends only if its pool allows it. */
async function assertTestsPassAndEnd(cwd, DATABASE_URL) {
  const args = ["--import", join(ROOT, "packages/cli/src/loader/register.ts"), "--test", "--test-reporter=tap"];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env: { DATABASE_URL }, timeout: 60_000 });
  assert.match(stdout, /^# pass 2$/m);
}

test("an app with a database", needs("initdb"), async (t) => {
  const postgres = await new Postgres().create();
  t.after(() => postgres.remove());
  await postgres.query("CREATE TABLE readings (id text PRIMARY KEY, line text)");
  const env = { DATABASE_URL: postgres.url };
  const pooled = project(t, { "app.ts": POOL_APP, "app.test.ts": POOL_TEST });

  await t.test("the manual's pool serves several tests, which then end", () =>
    assertTestsPassAndEnd(pooled, postgres.url),
  );

  await t.test("TypeORM entities get their columns' types from metadata, in tests and in a role", async (t) => {
    const folder = project(t, TYPEORM);
    await assertTestsPassAndEnd(folder, postgres.url);
    const deployment = await Deployment.start(join(folder, "app.ts"), { mode: "memory", env });
    t.after(() => deployment.stop());
    assert.equal(await (await deployment.connect("meter")).ask("3"), "stored");
    assert.deepEqual(
      await postgres.query('SELECT wh, "meterName", pg_typeof(at)::text AS type FROM sample ORDER BY wh'),
      [1, 2, 3].map((wh) => ({ wh, meterName: "hall", type: "timestamp without time zone" })),
    );
  });

  await t.test(
    "with the manual's pool, roles start while the database is down, and close it as they stop",
    async (t) => {
      await postgres.stop();
      const deployment = await Deployment.start(join(pooled, "app.ts"), { workers: 0 });
      t.after(() => deployment.stop());
      const worker = await deployment.add("worker", env);
      const client = await deployment.connect("meter");
      client.send("14.5");
      await worker.until("the query has failed", () => worker.output.includes("ECONNREFUSED"));
      await postgres.start();
      assert.equal(await client.next(), "stored");

      assert.equal(await worker.stop(), 0);
      const others = "SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
      await until("its connections are closed", async () => (await postgres.query(others)).length === 0);
    },
  );
});
