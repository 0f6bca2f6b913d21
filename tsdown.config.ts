import { defineConfig } from "tsdown";

// Node does not strip types under node_modules, so the package is one flat bundle of every workspace.
export default defineConfig({
  entry: {
    index: "packages/api/src/index.ts",
    testing: "packages/cli/src/testing/index.ts",
    main: "packages/cli/src/main.ts",
    "callback-thread": "packages/cli/src/callback-thread.ts",
    demo: "packages/demo/src/index.ts",
  },
  platform: "node",
  fixedExtension: false,
  // Only the package's two imports need declarations.
  dts: { entry: ["packages/api/src/index.ts", "packages/cli/src/testing/index.ts"] },
  // A library that is missing from `dependencies` fails the build, where it would otherwise be bundled unnoticed.
  deps: { onlyBundle: [] },
  // The source reads these relative to `import.meta.url`.
  copy: ["lua", "assets"].map((folder) => ({ from: `{packages,services}/*/src/**/${folder}/*`, to: `dist/${folder}` })),
});
