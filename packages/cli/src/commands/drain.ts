import { BrokerClient } from "@halfsync/client";
import { HalfsyncError } from "@halfsync/errors";
import { counted, duration, type Member } from "@halfsync/status";
import { gatewayAddress } from "@halfsync/wire";
import type { Command } from "commander";
import { parseDuration } from "./duration.ts";
import { jsonLine } from "./output.ts";
import { printable } from "./table.ts";
import { NEEDS } from "./target.ts";

const HELP = `
${NEEDS}
The gateway closes its ports, stops dialling and is no longer ready. It serves its connections
until their turns come, and onClose gets the reason "shutdown". It then stays up until you stop it.
The command returns at once. Run it again to change the time; a drain cannot be undone.

Examples:
  halfsync status
  halfsync drain 0k3v9x2m1c7qa --over 1h`;

export function addDrainCommand(program: Command): void {
  program
    .command("drain")
    .description("have a gateway stop accepting, and close its connections evenly over some time")
    .argument("<gateway>", "its id, as halfsync status shows it, or its host's name")
    .requiredOption("--over <time>", "how long to take, such as 90s, 15m or 1h")
    .option("--json", "print { gateway, connections, overMs }, for programs")
    .addHelpText("after", HELP)
    .action(async (name: string, { over, json }: { over: string; json?: true }) => {
      const overMs = parseDuration("--over", over);
      const { gateway, connections } = await drain(name, overMs);
      const what = `${counted(connections, "connection")} over ${duration(overMs)}`;
      console.log(json ? jsonLine({ gateway, connections, overMs }) : `Draining gateway ${gateway}: ${what}.`);
    });
}

async function drain(name: string, overMs: number): Promise<{ gateway: string; connections: number }> {
  const { withBroker } = await import("./with-broker.ts");
  return withBroker(async (broker) => {
    const gateway = findGateway((await broker.status()).members, name);
    const question = { op: "drain", gateway, overMs } as const;
    const [report] = await new BrokerClient(broker).inquire(gatewayAddress(gateway), question);
    if (report) return { gateway, connections: report.connections };
    throw new HalfsyncError("HS_NOT_FOUND", `The gateway ${gateway} has just ended. See halfsync status.`);
  });
}

/** The id of the one gateway that has this id, member id or host name. */
function findGateway(members: Member[], name: string): string {
  const gateways = members.filter(({ gatewayId }) => gatewayId !== undefined);
  const named = gateways.filter(({ gatewayId, id, host }) => [gatewayId, id, host].includes(name));
  const list = (some: Member[]) =>
    printable(some.map(({ gatewayId, host, pid }) => `${gatewayId} (${host}, pid ${pid})`).join(", "));
  const gatewayId = named[0]?.gatewayId;
  if (gatewayId === undefined) {
    const advice = gateways.length > 0 ? `There are: ${list(gateways)}.` : "None runs under this REDIS_URL and prefix.";
    throw new HalfsyncError("HS_NOT_FOUND", `There is no gateway ${JSON.stringify(name)}. ${advice}`);
  }
  if (named.length > 1) {
    throw new HalfsyncError("HS_BAD_SETTING", `That host has several gateways. Name one by its id: ${list(named)}.`);
  }
  return gatewayId;
}
