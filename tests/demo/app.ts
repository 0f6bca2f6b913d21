// The demo, on free ports.
import demo from "../../packages/demo/src/index.ts";

for (const { listen } of Object.values(demo.protocols)) for (const listener of listen) listener.port = 0;

export default demo;
