import { listAll } from "@halfsync/client";
import { duration } from "@halfsync/status";
import type { ConnectionInfo } from "@halfsync/wire";
import { type Command, Option } from "commander";
import { printJsonArray } from "./output.ts";
import { table } from "./table.ts";
import { addressFrom, NEEDS, type TargetOptions, targetCommand, withGateways } from "./target.ts";

const HELP = `
${NEEDS}

Examples:
  halfsync connections
  halfsync connections --user ada
  halfsync connections --sort frames | head
  docker compose exec gateway halfsync connections --protocol chat --json`;

/** The field that each value of `--sort` means. */
const RATES = { frames: "framesPerSecond", bytes: "bytesPerSecond" } as const;

export function addConnectionsCommand(program: Command): void {
  targetCommand(program, "connections")
    .description("list who is online, on every gateway, oldest first")
    .addOption(new Option("--sort <rate>", "show what each sends a second, busiest first").choices(Object.keys(RATES)))
    .option("--json", "print a JSON array, for programs")
    .addHelpText("after", HELP)
    .action(async (options: TargetOptions & { sort?: keyof typeof RATES }) => {
      const to = addressFrom(options);
      const connections = await withGateways(to, (brokerClient) => listAll(brokerClient, to));
      const rate = options.sort && RATES[options.sort];
      if (rate) connections.sort((a, b) => b[rate] - a[rate]);
      if (options.json) printJsonArray(connections);
      else if (connections.length === 0) console.log("No connections.");
      else console.log(connectionsTable(connections, { showsRates: rate !== undefined }));
    });
}

export function connectionsTable(connections: ConnectionInfo[], { showsRates = false } = {}): string {
  const now = Date.now();
  const showsActors = connections.some(({ actor }) => actor !== undefined);
  const rows = connections.map((connection) => {
    const { id, protocol, transport, remoteAddress, remotePort, openedAt, user, groups } = connection;
    const peer = `${remoteAddress.includes(":") ? `[${remoteAddress}]` : remoteAddress}:${remotePort}`;
    const up = duration(Math.max(0, now - openedAt));
    const rates = showsRates ? [connection.framesPerSecond, connection.bytesPerSecond] : [];
    const actor = showsActors ? [connection.actor ?? "-"] : [];
    return [id, protocol, transport, peer, up, ...rates, user ?? "-", ...actor, groups.join(", ") || "-"];
  });
  const rateHeadings = showsRates ? ["FRAMES/S", "BYTES/S"] : [];
  const names = ["USER", ...(showsActors ? ["ACTOR"] : []), "GROUPS"];
  return table(["ID", "PROTOCOL", "TRANSPORT", "PEER", "UP", ...rateHeadings, ...names], rows);
}
