import { globSync } from "node:fs";
import { defineConfig } from "tsdown";

// Node does not strip types under node_modules, so the package is one flat bundle of every workspace.
export default defineConfig({
  entry: {
    index: "packages/api/src/index.ts",
    testing: "packages/testing/src/index.ts",
    register: "packages/cli/src/loader/register.ts",
    main: "packages/cli/src/main.ts",
    "callback-thread": "packages/cli/src/callback-thread.ts",
    demo: "packages/demo/src/index.ts",
  },
  platform: "node",
  fixedExtension: false,
  // Only the package's two imports need declarations.
  dts: { entry: ["packages/api/src/index.ts", "packages/testing/src/index.ts"] },
  // A library that is missing from `dependencies` fails the build, where it would otherwise be bundled unnoticed.
  deps: { onlyBundle: [] },
  copy: [
    // The source reads these relative to `import.meta.url`.
    ...globSync("packages/broker-redis/src/*/{lua,lua/modules}").map((folder) => ({
      from: `${folder}/*.lua`,
      to: folder.replace("packages/broker-redis/src", "dist"),
    })),
    { from: "{packages,services}/*/src/**/assets/*", to: "dist/assets" },
    // What `halfsync init` writes.
    { from: "packages/cli/src/init/template/{.*,*}", to: "dist/template" },
    { from: "infra/redis/redis.conf", to: "dist/template/infra/redis" },
    { from: "infra/prometheus/{prometheus,alerts}.yml", to: "dist/template/infra/prometheus" },
    { from: "infra/kubernetes", to: "dist/template/infra" },
  ],
});
