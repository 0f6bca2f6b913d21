import { connections } from "./connections.ts";
import { failures } from "./failures.ts";
import { messages } from "./messages.ts";
import { order } from "./order.ts";
import { overload } from "./overload.ts";
import { inEachMode } from "./suite.ts";

inEachMode(
  (driver, mode) => {
    for (const part of [order, connections, messages, overload, failures]) part(driver, mode);
  },
  { workers: 3 },
);
