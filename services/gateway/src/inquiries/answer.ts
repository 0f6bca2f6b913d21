import { type Address, ANY_PROTOCOL, type Findings, type Inquiry } from "@halfsync/broker";
import type { Connection } from "../connections/connection.ts";
import type { Gateway } from "../connections/gateway.ts";
import { list } from "./list.ts";
import { say } from "./say.ts";
import { collectTrace } from "./trace.ts";

/** Reports on an inquiry from outside. `find` gives the connections that an address names in one protocol. */
export function answerInquiry(gateway: Gateway, inquiry: Inquiry, find: (to: Address) => Connection[]): void {
  const { to } = inquiry;
  const lanes = [...gateway.lanes.values()].filter(({ name }) => [ANY_PROTOCOL, name].includes(to.protocol));
  const found =
    to.connections || to.users || to.groups
      ? lanes.flatMap(({ name }) => find({ ...to, protocol: name }))
      : [...gateway.connections.values()].filter(({ lane, isWritable }) => isWritable && lanes.includes(lane));

  const counts = new Map(gateway.lanes.keys().map((name) => [name, 0]));
  for (const { lane } of found) counts.set(lane.name, (counts.get(lane.name) ?? 0) + 1);
  const report = (findings: Findings[Inquiry["op"]]) =>
    gateway.receipts.report(inquiry.receipt, { ...findings, counts: Object.fromEntries(counts) });

  switch (inquiry.op) {
    case "list":
      return report(list(gateway.id, found, inquiry));
    case "say":
      return say(found, inquiry.message, report);
    case "trace":
      return report({ ...collectTrace(gateway, lanes, inquiry), online: found.map(({ id }) => id) });
  }
}
